// Packing problems as CSV, in the dialects that spreadsheets save.
#pragma once

#include "ptoc/support/packing.h"

#include <string_view>

namespace ptoc::packing {

/// One entry of `ids` and of `items` for each row.
struct Table {
  std::vector<std::string> ids;
  std::vector<Item> items;
  bool hasAlignment = false;
};

/// Reads the columns `id`, `lower`, `upper`, `size` and optionally `alignment`, and ignores any other.
/// Throws `Error` at the line and column of the first fault.
Table readCsv(std::string_view text);

/// Plain comma-separated text: the table's columns in the order above, then `offset`.
std::string writeCsv(const Table& table, std::span<const int64_t> offsets);

} // namespace ptoc::packing
