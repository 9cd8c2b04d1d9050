// Every algorithm of every collective, against the reference interpreter.
#include "kernels.h"

using namespace ptoc;
using namespace ptoc::test;

namespace {

/// Each core has `%x` and `%y`, of 7 x 5 elements: sizes that no group here divides.
std::string onTiles(const std::string& statements) {
  return R"(const T = i32, OP = sum, DIR = all, CLEAR = true, HOW = gather, GROUP = mesh.rows * mesh.cols
    kernel @k(in %X: T[mesh.rows, mesh.cols, 7 * GROUP, 5] shard(0, 1),
              inout %Y: T[mesh.rows, mesh.cols, 7, 5] shard(0, 1)) {
      %x = copy %X[0, 0, 0 : 7]
      %y = copy %Y[0, 0]
    )" + statements +
         "\ncopy %y -> %Y[0, 0]\n}";
}

/// Each core multiplies `%d`, which the statements fill, as the operand that `SPACE` holds.
std::string intoOperand(const std::string& space, const std::string& statements) {
  return R"(kernel @k(in %X: bf16[2, 3, 36, 36] shard(0, 1), out %Y: f32[2, 3, 36, 36] shard(0, 1)) {
      %x = copy %X[0, 0]
      %d = alloc bf16[36, 36] {space = )" +
         space + "}\ncopy %x -> %d\n" + statements +
         (space == "asram" ? "\n%y = mma %d, %x" : "\n%y = mma %x, %d") + "\ncopy %y -> %Y[0, 0]\n}";
}

} // namespace

TEST_CASE("all_reduce, by each algorithm") {
  const std::string text = onTiles(R"(
    all_reduce %x -> %y {op = OP, clear = CLEAR, algorithm = HOW}
    all_reduce %X[0, 0, 40 +: 7] -> %y[:, 1] {op = OP, dim = 1, clear = CLEAR, pad = 2, algorithm = HOW})");
  const std::vector<Define> reductions{
      {"bf16", "sum"}, {"i8", "abssum"}, {"f16", "absmax"}, {"i32", "bitxor"}};
  for (const char* how :
       {"gather", "scatter", "mixed", "gather_columns_first", "scatter_columns_first", "mixed_columns_first"})
    for (const auto& [dtype, reducer] : reductions)
      for (const char* clear : {"true", "false"})
        checkAgainstReference(
            text, onMesh({2, 3}, {{"HOW", how}, {"T", dtype}, {"OP", reducer}, {"CLEAR", clear}}));
}

TEST_CASE("reductions on lone cores and on the longest lines") {
  const std::string text = onTiles(R"(
    all_reduce %y -> %y {op = sum, clear = false, algorithm = HOW}
    %all = copy %X[0, 0]
    reduce_scatter %all -> %all[0 : 7] {op = sum, algorithm = HOW}
    add %y, %all[0 : 7] -> %y)");
  for (const Mesh mesh : {Mesh{1, 1}, {1, 64}, {9, 2}, {4, 4}})
    for (const char* how : {"gather", "scatter"})
      checkAgainstReference(text, onMesh(mesh, {{"HOW", how}}));
}

TEST_CASE("reduce_scatter, by each algorithm") {
  const std::string text = onTiles("reduce_scatter %X[0, 0] -> %y {op = OP, algorithm = HOW}");
  for (const char* how : {"gather", "scatter", "mixed"})
    for (const auto& [dtype, reducer] : {Define{"bf16", "abssum"}, {"bool", "bitand"}})
      checkAgainstReference(text, onMesh({3, 2}, {{"HOW", how}, {"T", dtype}, {"OP", reducer}}));
}

TEST_CASE("a narrow sum is rounded once") {
  const std::string text = R"(const HOW = gather
    kernel @k(inout %Y: bf16[2, 2, 2] shard(0, 1)) {
      %y = copy %Y
      all_reduce %y -> %y {op = sum, algorithm = HOW}
      copy %y -> %Y
    })";
  const Inputs inputs{.arrays = {{"Y", arrayOf(DType::Bf16, {2, 2, 2}, {256, 1, 1, 1, 1, 1, 1, 256})}}};
  for (const char* how : {"gather", "scatter", "mixed"})
    CHECK(simulate(Compiler(), text, inputs, onMesh({2, 2}, {{"HOW", how}})) ==
          arrayOf(DType::Bf16, {2, 2, 2}, std::vector(8, 260.0)));
}

TEST_CASE("deliveries whose source overlaps their destination, and whose mask uses the last bit") {
  for (const std::string statement : {
           "broadcast %y[0 : 6] -> %y[1 : 7] {from = (0, 1)}",
           "broadcast %y -> %y {from = (core.row, 1), dir = h, mask = 0x8000000000000005}",
           "put %y -> %y {from = (core.row, core.col), to = (core.row, (core.col + 1) mod mesh.cols)}",
           "put %y -> %y {from=core.id, to=(core.row, mesh.cols-1-core.col), algorithm=in_quarters}",
           "put %y[1 : 6] -> %y[1 : 6] {from = (0, 1), to = (0, 2), algorithm = in_quarters}",
           "broadcast %y[2] -> %y[2] {from = (0, 1), algorithm = in_quarters}",
           "put %y[0] -> %y[1] {from = (0, 0), to = (mesh.rows - 1, mesh.cols - 1)}",
           "put %x -> %y {from = (0, core.col), to = (0, core.col)}",
           "%a = copy %X[0, 0]\nall_gather %a[0 : 7] -> %a {axis = 0}\ncopy %a[7 * GROUP - 9 +: 7] -> %y",
       })
    for (const Mesh mesh : {Mesh{2, 3}, {1, 64}})
      checkAgainstReference(onTiles(statement), onMesh(mesh));
}

TEST_CASE("a destination in ASRAM or WSRAM is reached, with a route or without") {
  for (const std::string statement : {
           "broadcast %x -> %d {from = (1, 2), dir = h, mask = 0b011}",
           "broadcast %X[0, 0] -> %d {from = (1, core.col), dir = v}",
           "broadcast %X[0, 0, 4 +: 36] -> %d {from = (1, 2), pad = 1}",
           "broadcast %x -> %d {from = (1, 2), algorithm = row_first}",
           "put %x -> %d {from = (0, 1), to = (1, 2), algorithm = row_first}",
           "put %x -> %d {from = (0, 1), to = (1, 2), algorithm = column_first}",
           "put %x -> %d {from = (0, 1), to = (1, 2), algorithm = in_parts}",
           "broadcast %X[0, 0, 4 +: 36] -> %d {from = (1, 2), pad = 1, algorithm = in_parts}",
           "put %x -> %d {from = (core.row, 0), to = (core.row, 1 + core.row)}",
           "put %x -> %d {from = (core.col mod 2, core.col), to = (1 - core.row, core.col)}",
           "all_gather %X[0, 0, :, 0 : 12] -> %d {dir = h, axis = 1}",
           "all_gather %x[0 : 18] -> %d {dir = v, axis = 0}",
           "all_gather %x[0 : 6] -> %d {axis = 0, algorithm = direct}",
           "all_gather %x[0 : 6] -> %d {axis = 0, algorithm = columns_first}",
           "all_reduce %x -> %d {op = max, algorithm = gather}",
           "all_reduce %x -> %d {op = max, algorithm = scatter}",
           "all_reduce %x[0 : 7, 0 : 5] -> %d[0 : 7, 1 : 6] {op = min, algorithm = mixed_columns_first}",
       })
    for (const char* space : {"asram", "wsram"})
      checkAgainstReference(intoOperand(space, statement), onMesh({2, 3}));
}

TEST_CASE("the choice of all_reduce follows its size") {
  const auto remarkFor = [](const char* elements) {
    CompileOptions options = onMesh({4, 4}, {{"N", elements}});
    options.remarks = true;
    return messagesOf(Compiler().compile({R"(const N = 1
      kernel @k(inout %Y: f32[N]) {
        %y = copy %Y
        all_reduce %y -> %y {op = sum}
        copy %y -> %Y
      })"},
                                         options));
  };
  CHECK(contains(remarkFor("64"), "all_reduce uses 'gather"));
  CHECK(contains(remarkFor("131072"), "all_reduce uses 'scatter"));
}
