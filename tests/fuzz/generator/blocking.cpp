// Nests that walk tensors block by block, as plainly written kernels do. Their trips can merge, their
// invariants can leave, their neighbouring copies can combine, and their epilogues can be spread. All values
// are small whole numbers, so any order of summation is exact.
#include "fuzz/generator/writer.h"

namespace ptoc::fuzz {
namespace {

/// One axis of a walk. Its last block may be short.
struct Axis {
  std::string var;
  int block = 1, trips = 1, size = 1;

  std::string slice(int shift = 0) const { return cat({var, " + ", shift * block, " +: ", block}); }
};

class Nest {
public:
  Nest(Dice& dice, int cores, std::function<std::string(std::string_view)> fresh,
       std::vector<std::string>& params)
      : dice_(dice), fresh_(std::move(fresh)), params_(params),
        hasLongEpilogue_(dice.chance(cores <= 3 ? 35 : 0)), exchanges_(dice.chance(cores > 3 ? 20 : 0)),
        m_(exchanges_ ? axis({8}, {24}) : axis({40, 64, 96}, {3, 4, 5})), n_(axis({96, 128}, {1, 1, 2})),
        k_(axis({128, 256}, {2, 3, 5})) {}

  /// One loop whose body repeats a few statements, mostly with even steps.
  std::vector<std::string> writeRepeats() {
    const int repeats = dice_.between(8, 12), stride = dice_.pick({1, 1, -1, 2});
    const int odd = dice_.chance(25) ? dice_.below(repeats) : -1;
    const Axis rows{m_.var, 2 * repeats, 6, 12 * repeats - dice_.below(2)};
    const std::string x = tensor("in", "f32", rows, n_), y = tensor("inout", "f32", rows, n_);
    const std::string source = dice_.chance(20) ? y : x;
    open(rows, 1);
    const std::string shared = define({"copy ", x, "[0, ", m_.var, "]"});
    const bool updates = dice_.chance(30);
    const std::string square = tensor("in", "bf16", {"", 32, 1, 32}, {"", 32, repeats, 32 * repeats});
    const std::string sum = dice_.chance(50) ? define({"copy ", x, "[0, 0 +: 32, 0 +: 32]"}) : "";
    for (int i = 0; i < repeats; ++i) {
      const std::string row = cat({m_.var, " + ", stride * i + (stride < 0 ? repeats : 0)});
      const std::string read = define({"copy ", source, "[0, ", row, i == odd ? " + 1]" : "]"});
      if (!sum.empty()) {
        const std::string block = cat({"copy ", square, "[0, :, ", 32 * i, " +: 32]"});
        lines_.push_back(
            cat({"mma ", define({block}), ", ", define({block}), " -> ", sum, " {transpose_b = true}"}));
      }
      if (updates)
        lines_.push_back(cat({"max ", shared, ", ", read, " -> ", shared}));
      lines_.push_back(cat({"copy ", define({"sub ", read, ", ", shared}), " -> ", y, "[0, ", row, "]"}));
    }
    if (!sum.empty())
      lines_.push_back(cat({"copy ", sum, " -> ", tensor("out", "f32", rows, n_), "[0, 0 +: 32, 0 +: 32]"}));
    lines_.emplace_back("}");
    return lines_;
  }

  /// One loop that hands a row from trip to trip, with its reads and stores anywhere among the updates. Their
  /// rows may run backwards, leave gaps or pass the tensor's ends.
  std::vector<std::string> writeRecurrence() {
    const Axis rows{m_.var, 1, dice_.pick({8, 13, 32}), 64};
    const std::string x = tensor("in", "f32", rows, n_), y = tensor("inout", "f32", rows, n_);
    const std::string state = define({"copy ", x, "[0, 0]"});
    const bool strays = dice_.chance(60);
    const auto row = [&](int stride, int offset) {
      return cat({"[0, ", stride < 0 ? 30 : 0, " + ", offset, " + ", stride, " * ", m_.var, "]"});
    };
    const auto someStride = [&] { return strays ? dice_.pick({0, 1, -1, 2, 2, -2, 3}) : 1; };
    const auto someRow = [&] {
      const int stride = someStride();
      return row(stride, strays ? dice_.between(-1, 2) : 0);
    };
    const bool isTriangular = dice_.chance(20);
    if (isTriangular) {
      lines_.push_back(cat({"for ", n_.var, " = 0 to 3 {"}));
      lines_.push_back(cat({"for ", m_.var, " = ", n_.var, " to 7 + 11 * ", n_.var, " {"}));
    } else {
      open(rows, 1);
    }
    std::string last = define({"copy ", x, someRow()});
    const auto store = [&](const std::string& to) {
      const int stride = someStride();
      for (int offset = dice_.chance(15) ? 1 : 0; offset < std::abs(stride); ++offset)
        lines_.push_back(cat({"copy ", dice_.pick({state, last}), " -> ", to, row(stride, offset)}));
    };
    for (int statements = dice_.between(3, 8); statements > 0; --statements) {
      switch (dice_.below(8)) {
      case 0:
        last = define({"copy ", dice_.pick({x, x, y}), someRow(), dice_.pick({"", " {pad = 2.0}"})});
        break;
      case 1: lines_.push_back(cat({"copy ", x, someRow(), " -> ", last})); break;
      case 2: last = define({"sub ", last, ", ", state}); break;
      case 3:
        lines_.push_back(cat({"if ", define({"load ", tensor("in", "i32", rows, n_), "[0, ", m_.var, ", 0]"}),
                              " > 0 { neg ", last, " -> ", last, " }"}));
        break;
      case 4:
      case 5: store(dice_.chance(40) ? y : tensor("out", "f32", rows, n_)); break;
      default:
        lines_.push_back(
            cat({"min ", define({"add ", state, ", ", define({"abs ", last})}), ", 50.0 -> ", state}));
      }
    }
    store(tensor("out", "f32", rows, n_));
    lines_.insert(lines_.end(), isTriangular ? 2 : 1, "}");
    return lines_;
  }

  std::vector<std::string> write() {
    if (dice_.chance(25))
      return dice_.chance(40) ? writeRepeats() : writeRecurrence();
    const bool columnsFirst = dice_.chance(30);
    const int unrolled = hasLongEpilogue_ ? 1 : dice_.pick({1, 1, 1, 2, 3});
    const bool multiplies = hasLongEpilogue_ || dice_.chance(exchanges_ ? 0 : 30);
    const std::string a = tensor("in", "bf16", m_, k_), b = tensor("in", "bf16", k_, n_),
                      turned = tensor("in", "bf16", n_, k_);
    const std::string x = tensor("in", "f32", m_, n_),
                      y = tensor(dice_.pick({"out", "inout"}), "f32", m_, n_);
    const std::string carried = define({"copy ", x, "[0, 0 +: ", m_.block, ", 0 +: ", n_.block, "]"});
    const bool isFlat = unrolled == 1 && dice_.chance(20);
    if (isFlat) {
      openFlat(columnsFirst ? n_ : m_, columnsFirst ? m_ : n_);
    } else {
      open(columnsFirst ? n_ : m_, columnsFirst ? 1 : unrolled);
      open(columnsFirst ? m_ : n_, columnsFirst ? unrolled : 1);
    }
    for (int shift = 0; shift < unrolled; ++shift) {
      const std::string rows = m_.slice(shift), box = cat({"[0, ", rows, ", ", n_.slice(), "]"});
      std::string tile = multiplies ? multiply(a, b, turned, rows)
                                    : define({"copy ", x, box, dice_.chance(20) ? " {pad = 1.0}" : ""});
      for (int links = dice_.below(hasLongEpilogue_ ? 3 : 4); links > 0; --links)
        tile = link(hasLongEpilogue_ ? chain(tile) : tile, x, y, rows, carried);
      if (hasLongEpilogue_ || exchanges_)
        tile = chain(tile);
      if (exchanges_)
        lines_.push_back(cat({"all_reduce ", tile, " -> ", tile, " {op = max}"}));
      lines_.push_back(cat({"copy ", tile, " -> ", y, box}));
    }
    lines_.insert(lines_.end(), isFlat ? 1 : 2, "}");
    lines_.push_back(cat({"copy ", carried, " -> ", tensor("out", "f32", m_, n_), "[0, 0 +: ", m_.block,
                          ", 0 +: ", n_.block, "]"}));
    return lines_;
  }

private:
  /// Spreading, and choosing a collective for its loop, pay only for large blocks, which have these sizes and
  /// counts.
  Axis axis(std::initializer_list<int> large, std::initializer_list<int> counts) {
    const bool isLarge = hasLongEpilogue_ || exchanges_;
    const int block = isLarge ? dice_.pick(large) : dice_.pick({1, 2, 3, 8, 16, 32, 32});
    const int trips = isLarge ? dice_.pick(counts) : dice_.pick({1, 2, 3, 4, 4, 5, block < 16 ? 12 : 2});
    return {fresh_("i"), block, trips, block * trips - (dice_.chance(25) ? dice_.below(block) : 0)};
  }

  std::string tensor(std::string_view intent, std::string_view dtype, const Axis& rows, const Axis& cols) {
    const std::string name = fresh_("Small");
    params_.push_back(cat({intent, " ", name, ": ", dtype, "[mesh.rows * mesh.cols, ", rows.size, ", ",
                           cols.size, "] line(0)"}));
    return name;
  }

  std::string define(Pieces value) {
    const std::string name = fresh_("t");
    lines_.push_back(cat({name, " = ", cat(value)}));
    return name;
  }

  void open(const Axis& axis, int blocks) {
    lines_.push_back(
        cat({"for ", axis.var, " = 0 to ", axis.block * axis.trips, " step ", axis.block * blocks, " {"}));
  }

  /// One loop over the blocks of both.
  void openFlat(const Axis& outer, const Axis& inner) {
    const std::string block = fresh_("i");
    lines_.push_back(cat({"for ", block, " = 0 to ", outer.trips * inner.trips, " {"}));
    lines_.push_back(cat({"let ", outer.var, " = ", block, " / ", inner.trips, " * ", outer.block}));
    lines_.push_back(cat({"let ", inner.var, " = ", block, " mod ", inner.trips, " * ", inner.block}));
  }

  std::string multiply(const std::string& a, const std::string& b, const std::string& turned,
                       const std::string& rows) {
    const std::string sum = define({"alloc f32[", m_.block, ", ", n_.block, "]"});
    lines_.push_back(cat({"fill ", dice_.pick({"0.0", "0.0", "1.0"}), " -> ", sum}));
    int loops = openDepth();
    if (dice_.chance(20)) {
      lines_.push_back(cat({"if ", k_.var, dice_.pick({" < ", " <= ", " + 1 < ", " - 3 <= "}),
                            dice_.pick<std::string>({"core.id", "core.row + 1", m_.var + " / 8"}), " * ",
                            k_.block, " {"}));
      ++loops;
    }
    // Windows that overlap, as a convolution's do, merge into a batch.
    const std::string window = dice_.chance(25) ? cat({m_.var, " / 2 - 1 +: ", m_.block}) : rows;
    // No box leads blocks that are read backwards, so only their multiply can.
    const std::string depth = dice_.chance(25) ? cat({k_.size - k_.block, " - ", k_.slice()}) : k_.slice();
    const std::string left = define({"copy ", a, "[0, ", window, ", ", depth, "]"});
    if (dice_.chance(25))
      lines_.push_back(cat({"mul ", left, ", 2.0 -> ", left}));
    const bool transposes = dice_.chance(35);
    const std::string right = transposes
                                  ? define({"copy ", turned, "[0, ", n_.slice(), ", ", k_.slice(), "]"})
                                  : define({"copy ", b, "[0, ", k_.slice(), ", ", n_.slice(), "]"});
    lines_.push_back(
        cat({"mma ", left, ", ", right, " -> ", sum, transposes ? " {transpose_b = true}" : ""}));
    if (dice_.chance(10))
      lines_.push_back(cat({"max ", sum, ", 1.0 -> ", sum}));
    lines_.insert(lines_.end(), loops, "}");
    return sum;
  }

  /// Most of these cannot become one multiply. Returns the number of loops.
  int openDepth() {
    const int form = hasLongEpilogue_ ? dice_.pick({0, 1, 2, 3, 3, 3, 4}) : 0;
    if (form == 1)
      lines_.push_back(cat({"for ", fresh_("i"), " = 1 to ", 3 + dice_.below(2), " {"}));
    if (form < 2) {
      open(k_, 1);
      return 1 + form;
    }
    const std::string count = form == 2   ? "core.id"
                              : form == 3 ? "core.id + 7"
                                          : cat({m_.var, " / 4 + core.id"});
    lines_.push_back(
        cat({"for ", k_.var, " = 0 to (", count, ") mod 9 * ", k_.block, " step ", k_.block, " {"}));
    return 1;
  }

  /// Vector ops that keep the values small: in place, on parts, or with the index of each element.
  std::string chain(std::string tile) {
    for (int ops = 2 + dice_.below(6); ops > 0; --ops) {
      const std::string shape = cat({"[", m_.block, ", ", n_.block, "]"});
      switch (dice_.below(9)) {
      case 0: tile = define({"min ", tile, ", 90.0"}); break;
      case 1: lines_.push_back(cat({"relu ", tile, " -> ", tile})); break;
      case 2: tile = define({"cast ", define({"cast ", tile, " {to = i32}"}), " {to = f32}"}); break;
      case 3: {
        const std::string index = define({"alloc i32", shape});
        lines_.push_back(cat({"iota ", n_.var, " -> ", index, " {dim = ", dice_.below(2), "}"}));
        tile = define({"sub ", tile, ", ", define({"cast ", index, " {to = f32}"})});
        break;
      }
      case 4: {
        const std::string part = cat({tile, dice_.chance(50) ? "[:, " : "[", dice_.pick({"0", "4"}),
                                      exchanges_ ? " +: 4]" : " +: 16]"});
        lines_.push_back(cat({"neg ", part, " -> ", part}));
        break;
      }
      case 5: lines_.push_back(cat({"sub 1.0, ", tile, " -> ", tile})); break;
      default:
        tile = define(
            {"mul ", define({"div ", tile, ", ", define({"add ", define({"mul ", tile, ", 0.0"}), ", 2.0"})}),
             ", 2.0"});
      }
    }
    return tile;
  }

  /// One more op, whose other operand may move with both loops, with one or with none.
  std::string link(const std::string& tile, const std::string& x, const std::string& y,
                   const std::string& rows, const std::string& carried) {
    std::string other;
    switch (dice_.below(12)) {
    case 0: other = define({"copy ", x, "[0, 0, ", n_.slice(), "]"}); break;
    case 1: other = define({"copy ", x, "[0, ", rows, ", 0 +: 1]"}); break;
    case 2:
      other = define({"neg ", define({"copy ", x, "[0, 0 +: ", m_.block, ", 0 +: ", n_.block, "]"})});
      break;
    case 3: other = define({"reduce ", tile, " {op = max, dim = ", dice_.below(2), "}"}); break;
    case 4: other = define({"transpose ", define({"abs ", define({"transpose ", tile})})}); break;
    case 5:
      return define({"max ", tile, ", ",
                     define({"copy ", y, "[0, ", rows, ", ", n_.slice(dice_.pick({0, 0, -1, 1})), "]"})});
    case 6: other = define({"load ", x, "[0, ", m_.var, ", ", n_.var, "]"}); break;
    case 7:
      lines_.push_back(cat({"max ", carried, ", ", tile, " -> ", carried}));
      return define({"min ", tile, ", ", carried});
    case 8:
    case 9:
      // What follows a scatter can be computed before its gather.
      lines_.push_back(cat({"all_reduce ", tile, " -> ", tile,
                            " {op = max, dir = ", dice_.pick({"horizontal", "vertical", "all"}),
                            m_.block * n_.block > 1 && dice_.chance(60) ? ", algorithm = scatter}" : "}"}));
      return dice_.chance(50) ? define({"abs ", tile}) : tile;
    case 10: {
      const std::string running = cat({carried, "[:, 0 +: 1]"});
      lines_.push_back(cat({"min ", running, ", 50.0 -> ", running}));
      lines_.push_back(cat({"reduce ", define({"min ", define({"abs ", tile}), ", 3.0"}), " -> ", running,
                            " {op = ", dice_.pick({"sum", "max"}), ", dim = 1, clear = false}"}));
      return tile;
    }
    default:
      lines_.push_back(cat({"if ", dice_.pick({m_.var, n_.var, std::string("core.id")}), " < 2 { neg ", tile,
                            " -> ", tile, " }"}));
      return tile;
    }
    if (dice_.chance(50))
      return define({"sub ", tile, ", ", other});
    lines_.push_back(cat({"add ", tile, ", ", other, " -> ", tile}));
    return tile;
  }

  Dice& dice_;
  const std::function<std::string(std::string_view)> fresh_;
  std::vector<std::string>& params_;
  const bool hasLongEpilogue_, exchanges_;
  const Axis m_, n_, k_;
  std::vector<std::string> lines_;
};

} // namespace

bool Writer::blockedNest() {
  if (!loops_.empty() || indent_ > 1 || mesh_.cores() > 6 || control_ != Varies::Never)
    return false;
  budget_ -= 4;
  for (const std::string& text :
       Nest(dice_, mesh_.cores(), [&](std::string_view stem) { return fresh(stem); }, params_).write()) {
    indent_ -= text == "}" ? 1 : 0;
    line({text});
    indent_ += text.ends_with("{") ? 1 : 0;
  }
  return true;
}

} // namespace ptoc::fuzz
