// Collectives, in whichever direction the enclosing control leaves legal.
#include "fuzz/generator/writer.h"

namespace ptoc::fuzz {
namespace {

constexpr int kMaxSent = 4000;

/// The core at `place` in the row or column `line`.
std::string coreText(Direction dir, const std::string& line, const std::string& place) {
  return dir == Direction::Vertical ? cat({"(", place, ", ", line, ")"}) : cat({"(", line, ", ", place, ")"});
}

std::string dirText(Direction dir) {
  return cat({"dir = ", nameOf(dir)});
}

const char* ownLine(Direction dir) {
  return dir == Direction::Vertical ? "core.col" : "core.row";
}

const char* ownPlace(Direction dir) {
  return dir == Direction::Vertical ? "core.row" : "core.col";
}

} // namespace

Varies Writer::allowedIn(Direction dir) {
  return dir == Direction::Horizontal ? Varies::BetweenRows
         : dir == Direction::Vertical ? Varies::BetweenColumns
                                      : Varies::Never;
}

std::optional<Direction> Writer::someDirection(Varies destination) {
  std::vector<Direction> legal;
  for (const Direction dir : {Direction::Horizontal, Direction::Vertical, Direction::All})
    if (isUniform(control_ | destination, dir))
      legal.push_back(dir);
  return legal.empty() ? std::nullopt : std::optional(dice_.pick(legal));
}

bool Writer::collective(const Dest& dest) {
  const std::optional<Direction> dir = someDirection(dest.varies);
  if (!dir || dest.state == Dest::State::New || !isStatic(dest.shape))
    return false;
  exchange(dest, *dir);
  return true;
}

bool Writer::communicate() {
  const std::optional<Direction> dir = someDirection(Varies::Never);
  Shape shape = someShape();
  if (!dir || !isStatic(shape))
    return false;
  const int members = mesh_.groupSize(*dir);
  const bool gathers = elementsOf(shape) * members <= kMaxSent && dice_.chance(30);
  if (gathers && shape.size() < 4 && dice_.chance(50))
    shape.insert(shape.begin(), Length{members, {}});
  else if (gathers)
    shape[dice_.below(shape.size())].size *= members;
  const Dest dest = destination(someType(), shape, allowedIn(*dir));
  if (!gathers || !allGather(dest, *dir))
    exchange(dest, *dir);
  return true;
}

void Writer::exchange(const Dest& dest, Direction dir) {
  static constexpr Choice<const Dest&, Direction> kChoices[] = {{4, &Writer::broadcast},
                                                                {4, &Writer::put},
                                                                {4, &Writer::allGather},
                                                                {4, &Writer::allReduce},
                                                                {2, &Writer::reduceScatter}};
  choose(kChoices, dest, dir);
}

std::string Writer::algorithm(Direction dir, std::vector<std::string> anywhere,
                              const std::vector<std::string>& onBothAxes) {
  if (dir == Direction::All && mesh_.rows > 1 && mesh_.cols > 1)
    anywhere.insert(anywhere.end(), onBothAxes.begin(), onBothAxes.end());
  const bool pins = !anywhere.empty() && mesh_.groupSize(dir) > 1 && dice_.chance(40);
  return pins ? "algorithm = " + dice_.pick(anywhere) : "";
}

void Writer::send(const Dest& dest, std::string_view op, Type type, const Shape& shape,
                  std::vector<std::string> attrs) {
  const bool fromTensor = dice_.chance(35);
  if (fromTensor)
    attrs.push_back(padding(type));
  emit(dest, {op, " ", fromTensor ? tensorSlice(type, shape, false) : source(type, shape)}, std::move(attrs));
}

/// Returns whether it chose to.
bool Writer::sendOntoItself(const Dest& dest, std::string_view op, std::vector<std::string> attrs) {
  if (dest.state != Dest::State::Defined || elementsOf(dest.shape) == 1 || !dice_.chance(25))
    return false;
  attrs.emplace_back(dice_.chance(70) ? "algorithm = in_quarters" : "");
  emit(dest, {op, " ", dest.text}, std::move(attrs));
  return true;
}

bool Writer::broadcast(const Dest& dest, Direction dir) {
  const Varies allowed = allowedIn(dir);
  const int members = mesh_.groupSize(dir);
  const bool mayMiss = dest.state == Dest::State::Defined;
  std::string from = index(members - 1, allowed).text, mask;
  if (dir != Direction::All) {
    const bool everyLine = !mayMiss || dice_.chance(60);
    from = coreText(dir, everyLine ? ownLine(dir) : index(mesh_.cores() / members - 1, allowed).text, from);
    if (mayMiss && dice_.chance(35))
      mask = cat({"mask = ", dice_.between(1, (1 << std::min(members, 16)) - 1)});
  } else if (dice_.chance(50)) {
    from = cat({"(", index(mesh_.rows - 1, allowed).text, ", ", index(mesh_.cols - 1, allowed).text, ")"});
  }
  if (!sendOntoItself(dest, "broadcast", {"from = " + from, dirText(dir), mask}))
    send(dest, "broadcast", dest.type, dest.shape,
         {"from = " + from, dirText(dir), mask, algorithm(dir, {}, {"row_first"})});
  return true;
}

bool Writer::put(const Dest& dest, Direction dir) {
  const int members = mesh_.groupSize(dir);
  std::string from, to;
  if (dir != Direction::All && dice_.chance(50)) {
    const std::string shift = integer(allowedIn(dir), 1).text;
    from = coreText(dir, ownLine(dir), ownPlace(dir));
    to = coreText(dir, ownLine(dir),
                  cat({"(", shift, dice_.pick({" + ", " + ", " - "}), ownPlace(dir), ") mod ", members}));
  } else if (dest.state != Dest::State::Defined) {
    return false;
  } else if (dir == Direction::All) {
    from = cat({dice_.below(members)});
    to = cat({"(", dice_.below(mesh_.rows), ", ", dice_.below(mesh_.cols), ")"});
  } else {
    const std::string line = dice_.chance(50) ? ownLine(dir) : cat({dice_.below(mesh_.cores() / members)});
    from = coreText(dir, line, index(members - 1, allowedIn(dir)).text);
    to = coreText(dir, line, index(members - 1, Varies::Everywhere).text);
  }
  if (dir == Direction::All || !sendOntoItself(dest, "put", {"from = " + from, "to = " + to}))
    send(dest, "put", dest.type, dest.shape, {"from = " + from, "to = " + to});
  return true;
}

bool Writer::allGather(const Dest& dest, Direction dir) {
  const int members = mesh_.groupSize(dir);
  Shape shape = dest.shape;
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    if (shape[axis].size % members == 0)
      axes.push_back(axis);
  if (axes.empty())
    return false;
  std::string joined;
  if (shape.size() > 1 && shape[0].size == members && dice_.chance(80)) {
    shape.erase(shape.begin());
  } else {
    const int axis = dice_.pick(axes);
    shape[axis].size /= members;
    joined = cat({"axis = ", axis});
  }
  send(dest, "all_gather", dest.type, shape, {dirText(dir), joined, algorithm(dir, {}, {"columns_first"})});
  return true;
}

bool Writer::allReduce(const Dest& dest, Direction dir) {
  auto [attrs, type] = reducer(dest, true);
  attrs.push_back(dirText(dir));
  Shape shape = dest.shape;
  const int dim = dice_.below(shape.size() + 1);
  const Length along{std::clamp(kMaxSent / elementsOf(shape), 1, dice_.pick(sizes_)), {}};
  if (dim < std::ssize(shape) && shape[dim].isOne()) {
    shape[dim] = along;
    attrs.push_back(cat({"dim = ", dim}));
  } else if (shape.size() < 4 && dice_.chance(50)) {
    shape.insert(shape.begin() + dim, along);
    attrs.push_back(cat({"dim = ", dim}));
  }
  if (elementsOf(dest.shape) > 1)
    attrs.push_back(
        algorithm(dir, {"gather", "scatter"},
                  {"mixed", "gather_columns_first", "scatter_columns_first", "mixed_columns_first"}));
  send(dest, "all_reduce", type, shape, attrs);
  return true;
}

bool Writer::reduceScatter(const Dest& dest, Direction dir) {
  Shape shape = dest.shape;
  const int axis = dice_.below(shape.size());
  shape[axis].size *= mesh_.groupSize(dir);
  if (elementsOf(shape) > kMaxSent)
    return false;
  auto [attrs, type] = reducer(dest, false);
  attrs.insert(attrs.end(),
               {dirText(dir), cat({"axis = ", axis}), algorithm(dir, {"gather", "scatter"}, {"mixed"})});
  send(dest, "reduce_scatter", type, shape, attrs);
  return true;
}

} // namespace ptoc::fuzz
