// Any bytes are refused with errors that render, or give IR that verifies and survives being printed and
// parsed.
#include "ptoc/frontend/frontend.h"
#include "ptoc/ir/printer.h"
#include "ptoc/ir/verifier.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ptoc;
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  constexpr std::array<Mesh, 3> kMeshes{{{4, 4}, {1, 1}, {2, 3}}};
  std::optional<ir::Module> module;
  try {
    module = frontend::parse(source, {.defaultMesh = kMeshes[size % kMeshes.size()]});
    const std::string printed = ir::print(*module);
    if (!ir::verify(*module).empty() || ir::print(frontend::parse(printed, {})) != printed ||
        ir::printJson(*module).empty())
      std::abort();
  } catch (const Error& error) {
    if (module || error.status != Status::Rejected)
      std::abort();
    for (const Diagnostic& diagnostic : error.diagnostics)
      if (render(diagnostic, source).empty())
        std::abort();
  }
  return 0;
}
