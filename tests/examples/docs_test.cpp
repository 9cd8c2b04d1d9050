// The docs stay true: their kernels compile, and the op reference matches the op table.
#include "driver/command.h"
#include "ptoc/ir/ops.h"

#include <cstdlib>
#include <doctest/doctest.h>
#include <filesystem>
#include <fmt/core.h>

namespace ptoc::testing {
namespace {

using namespace ir;

/// The blocks of a page that are fenced as `language`.
std::vector<std::string> snippetsOf(const std::string& page, const std::string& language) {
  const std::string text = readText(page);
  const std::string fence = "```" + language + "\n";
  std::vector<std::string> snippets;
  for (size_t start = text.find(fence); start != std::string::npos; start = text.find(fence, start)) {
    start += fence.size();
    snippets.push_back(text.substr(start, text.find("```", start) - start));
  }
  return snippets;
}

std::string_view dtypesOf(Takes takes) {
  switch (takes) {
  case Takes::Nothing: break;
  case Takes::Any: return "any";
  case Takes::Floats: return "floats";
  case Takes::Numbers: return "floats, integers";
  case Takes::Bits: return "integers, `bool`";
  case Takes::I32: return "`i32`";
  case Takes::Halves: return "`bf16`, `f16`";
  }
  return "";
}

std::string rowOf(const OpInfo& op) {
  constexpr auto kInputs = std::to_array<std::string_view>({"", " a", " a, b", " m, a, b"});
  std::string attrs;
  for (size_t key = 0; key < kAttrs.size(); ++key)
    if (((op.attrs & ~attr::kMessage) >> key & 1U) != 0)
      attrs += fmt::format("{}`{}`", attrs.empty() ? "" : " ", kAttrs[key].name);
  return fmt::format("| `{}{}{}` | {} | {} | {} |\n", op.name, kInputs[op.inputs],
                     op.effect == Effect::NoDest ? "" : " -> d", dtypesOf(op.takes), attrs, op.doc);
}

/// Checks the table between a page's two markers, or with PTOC_UPDATE set rewrites it.
void checkOpTable(const std::string& page, bool lowered) {
  std::string table = "| Op | Dtypes | Attributes | Meaning |\n|---|---|---|---|\n";
  for (const OpInfo& op : kOps) {
    const bool isStatement = op.opClass == OpClass::Structure || op.name == "load" || op.name == "assert";
    if ((op.level == Level::Lowered) == lowered && (lowered || !isStatement))
      table += rowOf(op);
  }
  const std::string path = PTOC_SOURCE_DIR "/docs/" + page;
  const std::string opening = "<!-- Generated from include/ptoc/ir/ops.h. -->\n";
  std::string text = readText(path);
  REQUIRE(contains(text, opening));
  const size_t start = text.find(opening) + opening.size();
  const size_t length = text.find("<!-- End of the generated table. -->", start) - start;
  if (std::getenv("PTOC_UPDATE"))
    writeText(path, text.replace(start, length, table));
  else
    CHECK_MESSAGE(text.substr(start, length) == table, "run examples_tests with PTOC_UPDATE=1 to rewrite ",
                  page);
}

TEST_CASE("the op references match the op table") {
  checkOpTable("language.md", false);
  checkOpTable("ir.md", true);
}

TEST_CASE("each kernel in the docs compiles") {
  std::vector<std::string> pages;
  for (const char* folder : {PTOC_SOURCE_DIR, PTOC_SOURCE_DIR "/docs"})
    for (const auto& entry : std::filesystem::directory_iterator(folder))
      if (entry.path().extension() == ".md")
        pages.push_back(entry.path());
  int count = 0;
  for (const std::string& page : pages)
    for (const std::string& snippet : snippetsOf(page, "tile")) {
      const Outcome outcome = runPtoc({"-", "--verify"}, snippet);
      CHECK_MESSAGE(outcome.status == 0, page, "\n", outcome.err);
      ++count;
    }
  CHECK(count > 0);
}

} // namespace
} // namespace ptoc::testing
