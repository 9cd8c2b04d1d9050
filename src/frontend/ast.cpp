// The table of symbols, and the files that the tree points into.
#include "frontend/ast.h"

#include <utility>

namespace ptoc::frontend {

Symbols::Symbols() : table_(1024) {
  for (const ir::OpInfo& op : ir::kOps)
    intern(op.name);
}

Symbols::Slot& Symbols::slotFor(uint32_t hash, std::string_view text) {
  size_t slot = hash & (table_.size() - 1);
  while (table_[slot].symbol && (table_[slot].hash != hash || (*this)[table_[slot].symbol] != text))
    slot = (slot + 1) & (table_.size() - 1);
  return table_[slot];
}

Symbol Symbols::intern(std::string_view text) {
  const auto hash = static_cast<uint32_t>(std::hash<std::string_view>()(text));
  Slot& slot = slotFor(hash, text);
  if (slot.symbol)
    return slot.symbol;
  const Symbol symbol{static_cast<uint32_t>(texts_.size())};
  slot = {symbol, hash};
  texts_.push_back(text);
  if (2 * texts_.size() > table_.size())
    for (const Slot old : std::exchange(table_, std::vector<Slot>(2 * table_.size())))
      if (old.symbol)
        slotFor(old.hash, (*this)[old.symbol]) = old;
  return symbol;
}

uint32_t File::addSource(std::string name, std::string_view text) {
  sources.push_back({text});
  return frames.add({.file = std::move(name)});
}

std::string_view File::spelling(SourceLoc loc) {
  SourceFile& source = sources[loc.frame];
  if (!source.lines)
    source.lines.emplace(source.text);
  return source.lines->spelling(loc);
}

SourceLoc File::originOf(SourceLoc loc) const {
  const std::vector<Mark>& marks = sources[loc.frame].marks;
  const auto next = std::ranges::lower_bound(marks, loc.line, {}, &Mark::line);
  return next == marks.begin() || std::prev(next)->origin.line == 0 ? loc : std::prev(next)->origin;
}

} // namespace ptoc::frontend
