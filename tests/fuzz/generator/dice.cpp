// Joins text.
#include "fuzz/generator/dice.h"

namespace ptoc::fuzz {

Piece::Piece(std::string text) : text(std::move(text)) {}
Piece::Piece(std::string_view text) : text(text) {}
Piece::Piece(const char* text) : text(text) {}
Piece::Piece(int number) : text(std::to_string(number)) {}
Piece::~Piece() = default;

std::string cat(Pieces pieces) {
  std::string text;
  for (const Piece& piece : pieces)
    text += piece.text;
  return text;
}

std::string commaList(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items)
    text += text.empty() ? item : ", " + item;
  return text;
}

} // namespace ptoc::fuzz
