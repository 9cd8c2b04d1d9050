// Valid source, and the IR that it becomes.
#include "frontend/parsing.h"
#include "ptoc/ir/printer.h"

#include <ostream>

namespace ptoc::testing {
namespace {

struct Case {
  std::string source;
  std::string ir;
};

void checkIr(std::initializer_list<Case> cases) {
  for (const Case& each : cases) {
    INFO(each.source);
    CHECK(printedStatements(inKernel(each.source)) == each.ir);
  }
}

/// The conditions of the run-time checks, with `; ` after each.
std::string checksOf(const std::string& statements) {
  const ir::Module module = parseSoundly(inKernel(statements));
  std::string text;
  ir::walk(module, module.body, [&](ir::OpId id) {
    if (module[id].kind == ir::OpKind::Assert)
      text += ir::describe(module, module[id].inputs[0].scalar) + "; ";
  });
  return text;
}

// clang-format off
TEST_CASE("scalars") {
  for (const Case& each : std::initializer_list<Case>{
    {"0x1f + 0b0101", "36"}, {"1e-6", "1e-06"}, {"-0.0", "-0.0"}, {"-inf", "-inf"}, {"true + true", "2"},
    {"0xffffffffffffffff", "-1"}, {"-9223372036854775808", "-9223372036854775808"},
    {"1 + 2 * 3 - 4", "3"}, {"10 - 3 - 2", "5"}, {"1 || 0 && 0", "1"}, {"1 + 1 == 2", "1"}, {"!0 + 1", "2"},
    {"-7 / 2", "-4"}, {"-7 mod 2", "1"}, {"7 mod -2", "-1"}, {"ceildiv(-7, 2)", "-3"},
    {"7 / 2.0", "3.5"}, {"sqrt(16)", "4.0"}, {"max(1, 2.5)", "2.5"}, {"0.5 < 1", "1"}, {"-7.5 mod 2", "0.5"},
    {"false && 1 / 0", "0"}, {"true || 1 / 0", "1"}, {"h == horizontal", "1"}, {"f32 != f32", "0"},
    {"core_id(2, 3)", "11"}, {"mesh.rows * mesh.cols", "16"},
    {"dim(%L, 0)", "6"}, {"extent(%X, 1) * 0.5", "4.0"}, {"dim(%V, 0)", "%size"}, {"dim(%t[0 : 3], 0)", "3"},
    {"extent(%L, 0)", "(core.row < 2) + 1"}, {"origin(%X, 1)", "core.col * 8"},
  })
    checkIr({{"fill " + each.source + " -> %u", "fill " + each.ir + " -> %u"}});
}

TEST_CASE("views become boxes of their buffer") {
  checkIr({
    {"%v = view %t[2 : 6, 3]\nfill 0 -> %v[1 +: 2]", "fill 0 -> %t[3 +: 2, 3]"},
    {"%v = view %t[1, new]\nfill 0 -> %v[0, 2, new]", "fill 0 -> %t[1, 2, new]"},
    {"%v = view %X[-2 +: 12]\ncopy %v[1 +: 8] -> %t", "copy %X[-1 +: 8] -> %t"},
    {"fill 0 -> %u[9 : 3]", "fill 0 -> %u[9 +: 0]"},
    {"%a = load %t[1 : 2, 3]", "%a = load %t[1, 3]"},
  });
}

TEST_CASE("new tiles") {
  checkIr({
    {"%a = add %u[:, new], %u\ncopy %a -> %t", "%a = add %u[:, new], %u\ncopy %a -> %t"},
    {"%a = reduce %t {op = max, dim = -2}\ncopy %a[0] -> %u", "%a = reduce %t {op = max, dim = 0}\ncopy %a[0] -> %u"},
    {"%a = copy %X[1, 2]\n%b = load %a[0]", "%a = copy %X[1, 2]\n%b = load %a[0]"},
    {"%a = select %m, 1, 0.5\ncopy %a -> %u", "%a = select %m, 1, 0.5\ncopy %a -> %u"},
    {"%a = copy %u[3 : 3]", "%a = alloc f32[1]\ncopy %u[3 +: 0] -> %a[0 +: 0]"},
    // The room is that of the axis, and reducing the axis away leaves a compile-time shape.
    {"%a = neg %t[0 : 2, 0 +: %n mod 4]\n%b = reduce %a {op = sum}\nfill 0 -> %a[:, 7]",
     "%a = alloc f32[2, 8]\nneg %t[0 +: 2, 0 +: %n mod 4] -> %a[:, 0 +: %n mod 4]\n"
     "%b = reduce %a[:, 0 +: %n mod 4] {op = sum}\nfill 0 -> %a[:, 7]"},
  });
}

TEST_CASE("rare forms become common ones") {
  checkIr({
    {"exp %u[new] -> %u", "exp %u -> %u"},
    {"cast 3 -> %u", "fill 3 -> %u"},
    {"cast 2.5 -> %i32", "%scalar = alloc f32[1]\nfill 2.5 -> %scalar\ncast %scalar[0] -> %i32"},
    {"lt %n, 3 -> %m", "%scalar = alloc i32[1]\nfill %n -> %scalar\nlt %scalar[0], 3 -> %m"},
    {"select %n, %u, 0 -> %u", "%scalar = alloc bool[1]\nfill %n != 0 -> %scalar\nselect %scalar[0], %u, 0 -> %u"},
    {"copy %t -> %t {pad = 1}", "copy %t -> %t"},
    {"put %u[new] -> %u {from = 1, to = 14}", "put %u -> %u {from = (0, 1), to = (3, 2)}"},
    {"broadcast %u -> %u {from = 0, dir = v, mask = 0xf5}", "broadcast %u -> %u {dir = vertical, from = (0, 0), mask = 0b101}"},
    {"barrier {group = [(1, 1), 2]}", "barrier {group = [2, 5]}"},
    {"all_reduce %t -> %t {op = sum, algorithm = ring}", "all_reduce %t -> %t {op = sum, algorithm = \"ring\"}"},
    {"all_reduce %t -> %u {op = sum, dir = a}", "all_reduce %t -> %u {op = sum, dim = 1}"},
    {"print %t[0, :] {core = (1, 2)}\nprint %n, \"n\"", "print %t[0], \"%t[0, :]\" {core = 6}\nprint %n, \"n\""},
  });
}

TEST_CASE("control that is decided at compile time") {
  checkIr({
    {"if mesh.rows == 4 { fence } else { exp %i32 -> %nothing }", "fence"},
    {"if 0 { oops } else if %n { fence }\nelse { barrier }", "if %n {\nfence\n} else {\nbarrier\n}"},
    {"if core.row < 4 { fence } else { barrier }", "fence"},
    {"for %i = 4 to 4 { fill 0 -> %u[%i + 9] }", ""},
    {"for %i = 0 to 2 step 8 stages 2 { fill %i -> %u }", "for %i = 0 to 2 step 8 stages 2 {\nfill 0 -> %u\n}"},
  });
  checkRejected(inKernel("if core.row > 4 { exp $%i32$ -> %i32 }"), "takes floats");
}

TEST_CASE("what can be proved is not checked at run time") {
  for (const char* statements : {
    "for %i = 0 to 8 step 4 { print %u[%i +: 4] }",
    "print %u[0 +: min(%n, 8)]",
    "print %u[%n mod 8]",
    "if %n >= 0 && %n < 8 { print %u[%n] }",
    "if %n < 0 || %n > 7 {} else { print %u[%n] }",
    "for %i = 0 to extent(%L, 0) { %a = load %L[%i, 0] }",
    "%a = load %L[0, 0]",
    "for %i = 0 to extent(%V, 0) { %a = load %V[%i] }",
    "%v = view %V[0 +: %size]\nfor %i = 0 to %size { for %j = 0 to %i { copy %v[%j] -> %u[0] } }",
    "print %n != 0 && 8 / %n > 1",
    "print %n == 0 || 8 / %n > 1",
    "for %i = 1 to %n { print 8 / %i }",
    "if core.col < 3 { print %u[core.col + 5] }",
    "print %u[(core.row + core.col) * (core.row == 0) * 2]",
    "put %t -> %t {from = core.id, to = core_id((core.row + 1) mod 4, core.col)}",
  }) {
    INFO(std::string(statements));
    CHECK(checksOf(statements) == "");
  }
}

TEST_CASE("what cannot be proved is checked once") {
  for (const Case& each : std::initializer_list<Case>{
    {"print %u[%size]\nprint %u[%size]\nprint %t[%size]", "%size <= 7; "},
    {"assert %size < 4\nprint %u[%size + 4]", "%size < 4; "},
    {"if %n { print %u[%size] }\nprint %u[%size]", "%size <= 7; %size <= 7; "},
    {"if %size < 9 { print %u[%size] }", "%size <= 7; "},
    {"if %size < 8 {} else { print %u[%size] }", "%size <= 7; "},
    {"print %u[0 +: %n]", "max(%n, 0) <= 8; "},
    {"print 8 / %n", "%n != 0; "},
    {"%a = load %L[1, 0]", "(core.row < 2) > 0; "},
    {"for %i = 0 to extent(%L, 0) { %a = load %L[%i + 1, 0] }", "%i + 1 < (core.row < 2) + 1; "},
    {"broadcast %t -> %t {from = %size}", "%size < 16; "},
    {"broadcast %t -> %t {from = (core.row + 1, 0), dir = h}", "core.row < 3; "},
    // Out of range, but perhaps never reached.
    {"if %n { for %i = 8 to 9 { print %u[%i] } }", "0; "},
  }) {
    INFO(each.source);
    CHECK(checksOf(each.source) == each.ir);
  }
}

TEST_CASE("the check of a divisor or a start allows for its being unused") {
  const auto passes = [](const std::string& statements, int64_t n, int64_t size) {
    const ir::Module module = parseSoundly(inKernel(statements));
    bool holds = true;
    for (const ir::OpId id : module.body)
      if (module[id].kind == ir::OpKind::Assert)
        holds &= module.exprs.evaluate(module[id].inputs[0].scalar,
                                       [&](ir::VarId var) { return var == module.scalars[0] ? n : size; }) != 0;
    return holds;
  };
  for (int64_t n = -2; n < 11; ++n)
    for (int64_t size = 0; size < 11; ++size) {
      CHECK(passes("print %u[%n +: %size]", n, size) == (size == 0 || (n >= 0 && n + size <= 8)));
      CHECK(passes("print %u[%n : 8]", n, size) == (n >= 0));
      CHECK(passes("print %n > 3 && (%n == 5 || 1 / %size)", n, size) == (n <= 3 || n == 5 || size != 0));
    }
  CHECK_FALSE(passes("print %u[%n +: 4]", INT64_MAX, 0));
}

TEST_CASE("a collective may depend on what its group shares") {
  for (const char* statements : {
    "for %i = 0 to core.row { all_reduce %t -> %t {op = sum, dir = h} }",
    "%a = load %L[0, 1]\nif %a { broadcast %u -> %t[core.row] {from = (core.row, 1), dir = h} }",
    "for %i = 0 to extent(%X, 0) + dim(%V, 0) + %n { barrier }",
    "if core.col == 2 { put %t -> %t {from = (0, 2), to = (3, 2)} }",
    "if core.col { put %t -> %t {from = 5, to = 5} }\nif core.row { put %t -> %t {from = 5, to = 5} }",
    "broadcast %t[core.col] -> %u {from = core_id(core.row, %n), dir = h}",
  }) {
    INFO(std::string(statements));
    CHECK_NOTHROW(parseSoundly(inKernel(statements)));
  }
  CHECK_NOTHROW(parseSoundly(inKernel("%a = load %i32[0]\nif %a { all_reduce %t -> %t {op = sum, dir = v} }"), {.mesh = Mesh{1, 4}}));
}
// clang-format on

TEST_CASE("a func takes places by reference, and keeps compile-time values so") {
  const std::string func = "func @f(%to, %from, %n, %op) {\n%t = alloc f32[%n, extent(%from, 1)]\n"
                           "copy %from[0 +: %n] -> %t\nreduce %t -> %to {op = %op, dim = 0}\n}\n"
                           "func @unused() { nonsense %z }\n";
  CHECK(printedStatements(func + inKernel("call @f(%t[3], %X, 2, max)")) ==
        "%t.1 = copy %X[0 +: 2]\nreduce %t.1 -> %t[3] {op = max, dim = 0}");
}

TEST_CASE("-D overrides a const before later ones use it") {
  const std::string source =
      "const A = 1, T = f32,\n  B = A * 2, h = 3, UNUSED = 1 / 0\n" +
      inKernel("%a = alloc T[h]\nfill B -> %a\nall_reduce %a -> %a {op = sum, dir = h}");
  const auto with = [&](const std::string& value, const std::string& dtype) {
    const std::string text = printedStatements(source, {.defines = {{"A", "9"}, {"A", value}, {"T", dtype}}});
    return text.substr(0, text.find(" ->"));
  };
  CHECK(with("-4", "i8") == "%a = alloc i8[3]\nfill -8");
  CHECK(with("0x10", "f16") == "%a = alloc f16[3]\nfill 32");
  CHECK(with("-inf", "f32") == "%a = alloc f32[3]\nfill -inf");
  CHECK(with("2.5e-1", "f32") == "%a = alloc f32[3]\nfill 0.5");
  CHECK(with("true", "f32") == "%a = alloc f32[3]\nfill 2");
}

TEST_CASE("the signature lists arguments, then run-time sizes") {
  const Signature signature =
      parseSoundly(
          "kernel @k(%b: int, in %X: i8[%a, %b] shard(_, 1), %c: f32, out %Y: bool[dim(%X, 1), 0]) {}")
          .signature;
  std::string text;
  for (const ScalarParam& scalar : signature.scalars)
    text += scalar.name + ":" + std::string(nameOf(scalar.kind)) + " ";
  CHECK(text == "c:f32 a:size b:size ");
  CHECK(signature.tensors[0].placement.colAxis == 1);
  CHECK(signature.tensors[1].dims[0].name == "b");
}

} // namespace
} // namespace ptoc::testing
