// Chains of weight-streaming loops, vector work and collectives, as in a decoder layer, and rings of
// multiplies. Their loads can start early, and where SRAM is short their slots part and their tiles halve.
// All values are small whole numbers, so any order of summation is exact.
#include "fuzz/generator/writer.h"

namespace ptoc::fuzz {
namespace {

class Layer {
public:
  Layer(Dice& dice, std::function<std::string(std::string_view)> fresh, std::vector<std::string>& params)
      : dice_(dice), fresh_(std::move(fresh)), params_(params), rows_(dice.pick({1, 4, 16, 64, 96})),
        width_(dice.pick({32, 64, 128})) {}

  std::vector<std::string> write() {
    const int layers = dice_.pick({1, 1, 2, 3});
    const std::string input = tensor("in", "f32", layers, rows_, width_);
    const std::string state = define({"copy ", input, "[0, 0]"});
    layer_ = layers > 1 ? fresh_("l") : "0";
    if (layers > 1)
      lines_.push_back(cat({"for ", layer_, " = 0 to ", layers, " {"}));
    for (int steps = dice_.between(2, 4); steps > 0; --steps) {
      const std::string left = define({"cast ", state, " {to = bf16}"});
      if (dice_.chance(25))
        nest(left, layers);
      const std::string product = dice_.chance(25) ? ring(left, layers) : stream(left, layers);
      if (dice_.chance(40))
        lines_.push_back(cat({"all_reduce ", product, " -> ", product,
                              " {op = max, dir = ", dice_.pick({"horizontal", "vertical", "all"}), "}"}));
      lines_.push_back(
          cat({"copy ", product, " -> ", tensor("out", "f32", layers, rows_, width_), "[0, ", layer_, "]"}));
      const std::string clamped = define({"max ", define({"min ", product, ", 2.0"}), ", -2.0"});
      lines_.push_back(
          cat({"min ", clamped, ", ", define({"copy ", input, "[0, ", layer_, "]"}), " -> ", state}));
    }
    if (layers > 1)
      lines_.emplace_back("}");
    return lines_;
  }

private:
  std::string tensor(std::string_view intent, std::string_view dtype, int count, int rows, int cols) {
    const std::string name = fresh_("Small");
    params_.push_back(cat({intent, " ", name, ": ", dtype, "[mesh.rows * mesh.cols, ", count, ", ", rows,
                           ", ", cols, "] line(0)"}));
    return name;
  }

  std::string define(Pieces value) {
    const std::string name = fresh_("t");
    lines_.push_back(cat({name, " = ", cat(value)}));
    return name;
  }

  std::string zeros() {
    const std::string sum = define({"alloc f32[", rows_, ", ", width_, "]"});
    lines_.push_back(cat({"fill 0.0 -> ", sum}));
    return sum;
  }

  std::string stream(const std::string& left, int layers) {
    const int trips = dice_.pick({1, 2, 3, 4, 7, 8});
    const std::string weights = tensor("in", "bf16", layers * trips, width_, width_);
    const std::string sum = zeros(), trip = fresh_("k");
    lines_.push_back(cat({"for ", trip, " = 0 to ", trips, dice_.chance(50) ? " stages 2 {" : " {"}));
    const std::string right = define({"copy ", weights, "[0, ", layer_, " * ", trips, " + ", trip, "]"});
    lines_.push_back(cat({"mma ", left, ", ", right, " -> ", sum}));
    lines_.emplace_back("}");
    return sum;
  }

  /// Two pipelines, one inside the other, that compete for slots.
  void nest(const std::string& left, int layers) {
    const int blocks = dice_.between(3, 6);
    const std::string sums = tensor("out", "f32", layers * blocks, rows_, width_), block = fresh_("n");
    lines_.push_back(cat({"for ", block, " = 0 to ", blocks, " {"}));
    lines_.push_back(
        cat({"copy ", stream(left, layers), " -> ", sums, "[0, ", layer_, " * ", blocks, " + ", block, "]"}));
    lines_.emplace_back("}");
  }

  std::string ring(const std::string& left, int layers) {
    const int hops = dice_.between(2, 5);
    const std::string right =
        define({"copy ", tensor("in", "bf16", layers, width_, width_), "[0, ", layer_, "]"});
    const std::string products = tensor("out", "f32", layers * hops, rows_, width_), hop = fresh_("hop");
    lines_.push_back(cat({"for ", hop, " = 0 to ", hops, " {"}));
    lines_.push_back(cat({"copy ", define({"mma ", left, ", ", right}), " -> ", products, "[0, ", layer_,
                          " * ", hops, " + ", hop, "]"}));
    lines_.push_back(cat({"put ", left, " -> ", left,
                          " {from = (core.row, core.col), to = (core.row, (core.col + 1) mod mesh.cols)",
                          dice_.chance(40) ? ", algorithm = in_quarters}" : "}"}));
    lines_.emplace_back("}");
    return define({"mma ", left, ", ", right});
  }

  Dice& dice_;
  const std::function<std::string(std::string_view)> fresh_;
  std::vector<std::string>& params_;
  const int rows_, width_;
  std::string layer_;
  std::vector<std::string> lines_;
};

} // namespace

bool Writer::layerChain() {
  if (!loops_.empty() || indent_ > 1 || mesh_.cores() > 4 || control_ != Varies::Never)
    return false;
  budget_ -= 8;
  for (const std::string& text :
       Layer(dice_, [&](std::string_view stem) { return fresh(stem); }, params_).write()) {
    indent_ -= text == "}" ? 1 : 0;
    line({text});
    indent_ += text.ends_with("{") ? 1 : 0;
  }
  return true;
}

} // namespace ptoc::fuzz
