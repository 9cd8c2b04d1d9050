// Diagnostics as text, and help with misspelt names.
#include "ptoc/support/diagnostic.h"
#include "ptoc/support/suggest.h"

#include <array>
#include <doctest/doctest.h>
#include <ostream>

namespace ptoc {
namespace {

/// What follows the heading.
std::string excerpt(const std::string& source, SourceLoc loc) {
  const std::string text = render({.loc = loc, .message = "m"}, source);
  return text.substr(text.find('\n') + 1);
}

TEST_CASE("a heading names as much of the place as is known") {
  CHECK(render({.message = "m"}, "") == "ptoc: error: m\n");
  CHECK(render({Severity::Warning, {}, "m", {}, "a.tile"}, "x") == "a.tile: warning: m\n");
  CHECK(render({Severity::Remark, {1}, "m", {}, "a.tile"}, "x") == "a.tile:1: remark: m\n    1 | x\n");
  CHECK(render({Severity::Error, {9, 2}, "m", {{{}, "n"}}, "a"}, "x") == "a:9:2: error: m\na: note: n\n");
}

TEST_CASE("the mark stands under its text") {
  CHECK(excerpt("a\r\nbb ccc d\r\n", {2, 4, 3}) == "    2 | bb ccc d\n      |    ^~~\n");
  CHECK(excerpt("\xef\xbb\xbfxy", {1, 2, 9}) == "    1 | xy\n      |  ^\n");
  CHECK(excerpt("xy", {1, 3, 1}) == "    1 | xy\n      |   ^\n");
  CHECK(excerpt("\ta\tb", {1, 4, 1}) == "    1 |     a   b\n      |         ^\n");
  CHECK(excerpt("é复 制", {1, 7, 3}) == "    1 | é复 制\n      |     ^~\n");
  CHECK(excerpt("\x1b[m\xff\xe5 x", {1, 7, 1}) == "    1 | ?[m?? x\n      |       ^\n");
}

TEST_CASE("a long line is cut round the mark") {
  const std::string side(80, '.');
  CHECK(excerpt(std::string(5000, 'a') + side + "X" + side + "zzz", {1, 5081, 1}) ==
        "    1 | ..." + side + "X" + side + "..\n      | " + std::string(83, ' ') + "^\n");
}

TEST_CASE("colour comes only when asked for") {
  CHECK(render({Severity::Error, {1, 1, 1}, "m", {}, "a"}, "x", true) ==
        "\x1b[1ma:1:1:\x1b[0m \x1b[1;31merror:\x1b[0m \x1b[1mm\x1b[0m\n    1 | x\n      | "
        "\x1b[1;32m^\x1b[0m\n");
}

TEST_CASE("only a near name is suggested") {
  constexpr auto kWords = std::to_array<std::string_view>({"exp", "exp2", "transpose", "x"});
  CHECK(closest("epx", kWords) == "exp");
  CHECK(closest("EXP2", kWords) == "exp2");
  CHECK(closest("trnspse", kWords) == "transpose");
  CHECK(closest("y", kWords) == "");
  CHECK(closest("matmul", kWords) == "");
  CHECK(listChoices(std::span(kWords).first(3), "%") == "`%exp`, `%exp2` or `%transpose`");
}

} // namespace
} // namespace ptoc
