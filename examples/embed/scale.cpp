// Compiles a kernel from a string, runs it on an array in memory, and registers a template of its own.
//   c++ -std=c++20 scale.cpp $(pkg-config --cflags --libs ptoc) -o scale
#include <ptoc/ptoc.h>
#include <ptoc/tilelib/library.h>

#include <cstdio>

namespace {

constexpr const char* kKernel = R"(
kernel @scale(in %X: f32[1024] line(0), out %Y: f32[1024] line(0), %s: f32) {
  %x = copy %X
  %positive = relu %x
  %y = mul %positive, %s
  copy %y -> %Y
})";

/// Another way to do `relu`. For each use, the library prices it against the others and takes the cheapest.
void buildReluBySelect(ptoc::tilelib::Site& site) {
  const ptoc::ir::ExprId zero = site.exprs.integer(0);
  const ptoc::ir::Ref negative = site.scratch("negative", ptoc::DType::Bool, site.source());
  site.builder.emit(ptoc::ir::OpKind::Lt, {site.source(), zero}, negative);
  site.builder.emit(ptoc::ir::OpKind::Select, {negative, zero, site.source()}, site.op.dest);
}

template <class Value>
bool succeeded(const ptoc::Result<Value>& result) {
  for (const ptoc::Diagnostic& diagnostic : result.diagnostics)
    std::fputs(ptoc::render(diagnostic, kKernel).c_str(), stderr);
  return static_cast<bool>(result);
}

} // namespace

int main() {
  ptoc::Compiler compiler;
  compiler.templates().add({.name = "select", .op = ptoc::ir::OpKind::Relu, .build = buildReluBySelect});
  const ptoc::Result<ptoc::sim::Program> program = compiler.build({kKernel, "scale.tile"});
  if (!succeeded(program))
    return 1;

  ptoc::Array x = ptoc::Array::zeros(ptoc::DType::F32, {1024});
  for (int64_t i = 0; i < x.size(); ++i)
    x.set(i, static_cast<double>(i - 512));
  const ptoc::Result<ptoc::Run> run = ptoc::run(program.value, {.arrays = {{"X", x}}, .args = {{"s", "2"}}});
  if (!succeeded(run))
    return 1;

  const ptoc::Array& y = run.value.outputs.at("Y");
  std::printf("Y[0] = %g and Y[1023] = %g, in %lld cycles\n", y.get(0), y.get(1023),
              static_cast<long long>(run.value.report.cycles));
  return y.get(0) == 0 && y.get(1023) == 1022 ? 0 : 1;
}
