// Runs the `ptoc` command in process, on files in a folder that cleans up after itself.
#pragma once

#include <string>
#include <vector>

namespace ptoc::testing {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

Outcome runPtoc(std::vector<std::string> arguments, const std::string& input = "", bool onTerminal = false);

/// Splits at spaces. Double quotes keep words together.
std::vector<std::string> wordsOf(const std::string& line);
std::vector<std::string> linesOf(const std::string& text);
bool contains(const std::string& text, const std::string& part);

/// The path of `examples/NAME.tile`.
std::string example(const std::string& name);
std::string readText(const std::string& path);
void writeText(const std::string& path, const std::string& text);

/// A temporary folder, with a space in its name.
class Folder {
public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& text) const;
  /// Sorted, with a space after each.
  std::string listing() const;

private:
  std::string path_;
};

} // namespace ptoc::testing
