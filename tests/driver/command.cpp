// The helpers of the tests that run the command.
#include "driver/command.h"

#include "driver/cli/cli.h"

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <set>
#include <sstream>

namespace ptoc::testing {

Outcome runPtoc(std::vector<std::string> arguments, const std::string& input, bool onTerminal) {
  std::istringstream in(input);
  std::ostringstream out;
  std::ostringstream err;
  const int status = cli::runCommandLine(std::move(arguments), {in, out, err, onTerminal});
  return {status, out.str(), err.str()};
}

std::vector<std::string> wordsOf(const std::string& line) {
  std::vector<std::string> words;
  std::istringstream stream(line);
  for (std::string word; stream >> std::quoted(word);)
    words.push_back(word);
  return words;
}

std::vector<std::string> linesOf(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);)
    lines.push_back(line);
  return lines;
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

std::string example(const std::string& name) {
  return PTOC_SOURCE_DIR "/examples/" + name + ".tile";
}

std::string readText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw std::runtime_error("cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void writeText(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path, std::ios::binary) << text << std::flush))
    throw std::runtime_error("cannot write " + path);
}

Folder::Folder() : path_(std::filesystem::temp_directory_path() / "ptoc test XXXXXX") {
  if (!mkdtemp(path_.data()))
    throw std::runtime_error("cannot make " + path_);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& text) const {
  writeText(*this / name, text);
  return *this / name;
}

std::string Folder::listing() const {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_))
    names.insert(entry.path().filename());
  std::string listing;
  for (const std::string& name : names)
    listing += name + " ";
  return listing;
}

} // namespace ptoc::testing
