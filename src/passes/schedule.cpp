#include "ptoc/passes/passes.h"
void ptoc::passes::schedule(ir::Module&, const Context&) {}
