// Writes one random program from top to bottom, keeping what is in scope.
//
// Three invariants make it valid and its result unique:
//  - Every tile in scope is fully defined.
//  - Every integer has known bounds and uniformity, so slices stay inside tiles and groups stay together.
//  - Every float buffer keeps one `Grade` for life, so that sums are exact in any order.
// A tile whose last value nothing read is stored to a tensor of its own, at a new place on each trip, so
// nothing that goes wrong is overwritten.
#pragma once

#include "fuzz/generator/dice.h"
#include "ptoc/ir/expr.h"

#include <deque>
#include <utility>

namespace ptoc::fuzz {

using ir::Varies;

/// What a float buffer may hold: integers up to 4 in size, sums of their products, or anything.
enum class Grade : uint8_t { Small, Whole, Any };

struct Type {
  DType dtype = DType::F32;
  Grade grade = Grade::Any;

  /// Whether every value of `other` is one of these.
  bool admits(Type other) const { return dtype == other.dtype && (!isFloat(dtype) || other.grade <= grade); }
};

struct Length {
  int size = 1;
  /// If not empty, a run-time length of at most `size`.
  std::string valid;

  std::string text() const { return valid.empty() ? std::to_string(size) : valid; }
  bool isOne() const { return size == 1 && valid.empty(); }
};
using Shape = std::vector<Length>;

int elementsOf(const Shape& shape);
bool isStatic(const Shape& shape);

/// An integer expression, safe to use as an operand.
struct Integer {
  std::string text;
  int lo = 0;
  int hi = 0;
  Varies varies = Varies::Never;
};

/// A tile or a view.
struct Tile {
  std::string name;
  Type type;
  Shape shape;
  /// That of a view's subscripts.
  Varies varies = Varies::Never;
  /// Written since it was last read in full.
  bool unread = true;
  /// No longer offered as an operand.
  bool retired = false;
  /// The tile behind a view.
  Tile* root = nullptr;

  void markWritten() { (root ? root : this)->unread = true; }
};

struct Tensor {
  std::string name;
  Type type;
  bool writable = false;
  /// The extents of the largest and of the smallest shard.
  std::vector<int> most, least;
  Varies varies = Varies::Never;
};

/// Where an op puts its result.
struct Dest {
  /// `%t = op`, `op -> d` into undefined elements, or into defined ones.
  enum class State : uint8_t { New, Blank, Defined };

  State state = State::New;
  std::string text;
  Type type;
  Shape shape;
  Varies varies = Varies::Never;
};

class Writer {
public:
  Writer(uint64_t seed, std::string_view target);

  std::string program();
  std::string nestProgram();

private:
  /// One way to go on. It returns false, having written nothing, where it does not apply.
  template <class... Args>
  struct Choice {
    int weight;
    bool (Writer::*write)(Args...);
  };
  struct Loop {
    Integer var;
    int step = 1;
    /// Counts the trips of this loop and those around it, up to `instances`.
    std::string instance;
    int instances = 1;
  };
  struct Real {
    std::string name;
    Grade grade = Grade::Any;
  };

  // statements.cpp
  std::string text() const;
  void chooseTarget(std::string_view name);
  void line(Pieces pieces);
  std::string fresh(std::string_view stem);
  void block(int statements, const std::function<void()>& prologue = {});
  void statement();
  bool defineTile();
  bool updateTile();
  bool accumulate();
  bool vectorChain();
  bool burst();
  bool multiplyMatrices();
  bool communicate();
  bool storeShared();
  bool transposeBytes();
  bool approximate();
  bool defineView();
  bool defineScalar();
  bool loadScalar();
  bool retireTile();
  bool wait();
  bool check();
  bool risk();
  void observe(Tile& tile);
  std::string outputSlice(std::string_view stem, DType dtype, const Shape& shape);

  // control.cpp
  bool plainLoop();
  bool streamLoop();
  bool slotLoop();
  bool memoryLoop();
  bool storeLoop();
  bool productLoop();
  bool rowByRow(const Dest& blank);
  bool inEitherArm(const Dest& blank);
  bool guard();
  bool branch();
  bool call();
  bool canNest() const;
  void enter(const Integer& var, int step, int trips, Varies bounds,
             const std::function<void(const Integer&)>& body);
  void loop(int maxTrips, const std::function<void(const Integer&)>& body);

  // variables.cpp
  bool defineVariable();
  bool setVariable();
  void readVariable(const Integer& variable);
  void whileLoop(int trips, const std::function<void(const Integer&)>& body);
  bool loadUniform();

  // expressions.cpp
  std::string expression(Type type, const Shape& shape, int depth);
  bool evaluate(const Dest& dest);
  bool throughScratch(const Dest& dest);
  static std::string stepped(const std::string& start, int count, int step);

  // blocking.cpp
  bool blockedNest();

  // layers.cpp
  bool layerChain();

  // large.cpp. Each shape is a whole program.
  bool largeShape();
  bool tallOperand();
  bool longEpilogue();
  bool wideHalo();
  bool thinOperand();
  /// A tensor with one matrix on each core, which may lack its last row.
  std::string ownMatrix(std::string_view intent, std::string_view dtype, int rows, int cols);

  // fusion.cpp
  bool fusible();
  std::string arithmetic();
  /// Writes the first line of a loop whose variable stays below `trips`, and returns that variable.
  std::string countedLoop(int trips, Varies allowed);
  bool recurrence(Type type);
  bool slicedChain(Type type);
  bool stencil(Type type);
  bool ring(Type type);
  bool branchInChain(Type type);
  bool wideSum(Type type);
  bool lateOperand(Type type);

  // formats.cpp
  bool storedFormats();
  std::string mxTensorSlice(Type type, const std::vector<int>& sizes, bool writable);
  std::string mxSource(Type type, const std::vector<int>& sizes, int depth);
  bool mxTraffic();
  bool mxLoop();
  bool batchedProduct();
  bool bitcast();

  // scalars.cpp
  Varies someVaries();
  Integer argument(int value);
  Integer leaf(Varies allowed);
  /// A 64-bit constant, or an argument that holds it.
  std::string hidden(const std::string& value, bool mayBeLiteral = true);
  /// Any 64 bits, often near where they wrap. Its bounds mean nothing.
  Integer wild(Varies allowed, int depth, bool mayBeLiteral = true);
  /// Something small that is made of wild values.
  Integer tamed(Varies allowed);
  Integer integer(Varies allowed, int depth = 2);
  Integer index(int most, Varies allowed);
  Integer condition(Varies allowed, int depth = 1);
  Length validLength(int size);
  std::string scalarOperand(Type type);

  // operands.cpp
  Type someType();
  /// `bf16` in place of an `f16` that the target lacks.
  DType available(DType dtype) const { return dtype == DType::F16 && !hasF16_ ? DType::Bf16 : dtype; }
  /// Whether a value of this type may depend on how functions and sums are computed.
  bool isLoose(Type type) const { return loose_ && isFloat(type.dtype) && type.grade == Grade::Any; }
  Shape someShape(int rank = 0);
  Shape stretchable(Shape shape);
  Tile* someTile();
  Tile& addTile(const Dest& dest);
  std::optional<Dest> slice(const Tile& tile, const Shape& shape, Varies allowed);
  Dest someSlice(Tile& tile, Varies allowed);
  std::string source(Type type, const Shape& shape);
  Dest destination(Type type, const Shape& shape, Varies allowed);
  Dest allocate(Type type, const Shape& shape, std::string_view attrs = "");
  Tile& makeTile(Type type, const Shape& shape);
  bool atOnce(const Dest& blank);
  bool inHalves(const Dest& blank);
  bool pastUndefined(const Dest& blank);
  Tensor& makeTensor(Type type, const Shape& shape, bool writable);
  /// Sometimes pins the layout of a tensor of this rank.
  std::string layoutPin(int rank);
  /// Only a `copy` takes a slice that has both a step and a run-time length.
  std::string tensorSlice(Type type, const Shape& shape, bool toWrite, bool mayStep = true);
  std::string tensorStart(int extent, int length);

  // ops.cpp
  void produce(const Dest& dest);
  void emit(const Dest& dest, Pieces operation, std::vector<std::string> attrs = {});
  std::string operand(Type type, const Shape& shape);
  std::string operandPair(Type first, Type second, const Shape& shape);
  std::string padding(Type type);
  bool copyTensor(const Dest& dest);
  bool copyTile(const Dest& dest);
  bool fill(const Dest& dest);
  bool cast(const Dest& dest);
  bool unary(const Dest& dest);
  bool binary(const Dest& dest);
  bool compare(const Dest& dest);
  bool select(const Dest& dest);
  bool reduce(const Dest& dest);
  bool transpose(const Dest& dest);
  bool mma(const Dest& dest);
  std::string matrix(Type type, const Shape& shape, std::string_view space);
  /// Picks a reducer that keeps the grade of `dest`. Returns its attributes and the type that it may read.
  std::pair<std::vector<std::string>, Type> reducer(const Dest& dest, bool mayCombine);

  // indexing.cpp
  bool rearrange(const Dest& dest);
  bool selectOrScatter();
  /// For an axis that is added to `others`.
  Length lengthBeside(const Shape& others, bool mayVary);
  /// An `i32` tile, most of whose elements are below `bound`.
  std::string indices(const Length& count, int bound);
  bool reshape(const Dest& dest);
  bool scan(const Dest& dest);
  bool gather(const Dest& dest);
  bool scatter();
  bool findExtreme(const Dest& dest);
  bool topKOf(Type type, Shape shape);
  bool topK();
  bool longRows();
  bool allToAll();
  bool wave();
  bool reshapedChain();
  bool wideRows();

  // collectives.cpp
  bool collective(const Dest& dest);
  std::optional<Direction> someDirection(Varies destination);
  static Varies allowedIn(Direction dir);
  void exchange(const Dest& dest, Direction dir);
  /// Sometimes pins an algorithm, since small tiles would always get the same one.
  std::string algorithm(Direction dir, std::vector<std::string> anywhere,
                        const std::vector<std::string>& onBothAxes);
  void send(const Dest& dest, std::string_view op, Type type, const Shape& shape,
            std::vector<std::string> attrs);
  bool sendOntoItself(const Dest& dest, std::string_view op, std::vector<std::string> attrs);
  bool broadcast(const Dest& dest, Direction dir);
  bool put(const Dest& dest, Direction dir);
  bool allGather(const Dest& dest, Direction dir);
  bool allReduce(const Dest& dest, Direction dir);
  bool reduceScatter(const Dest& dest, Direction dir);

  /// Tries choices until one applies. Each program scales the weights in its own way.
  template <size_t kCount, class... Args>
  void choose(const Choice<Args...> (&choices)[kCount], const std::type_identity_t<Args>&... args) {
    std::vector<int> weights;
    for (const Choice<Args...>& choice : choices)
      weights.push_back(choice.weight * bias_[(weights.size() + kCount) % bias_.size()]);
    while (!(this->*choices[dice_.weighted(weights)].write)(args...)) {
    }
  }

  Dice dice_;
  Mesh mesh_;
  /// Floats are used freely, so only the optimisation levels agree bit for bit.
  bool loose_ = false;
  bool hasF16_ = true;
  /// Most boxes start and end on blocks or kilobytes.
  bool isAligned_ = false;
  int pinPercent_ = 0;
  std::vector<int> sizes_, bias_;
  std::vector<DType> dtypes_;

  std::string body_, funcs_, settings_;
  std::vector<std::string> params_;
  int names_ = 0;
  int indent_ = 0;
  /// The statements that may still be started, and how deep the search for an operand is.
  int budget_ = 0;
  int operandDepth_ = 0;

  std::deque<Tile> tiles_;
  std::deque<Tensor> tensors_;
  std::vector<Integer> integers_, arguments_;
  /// Their bounds mean nothing, and their uniformity is the most that a `set` may give them.
  std::vector<Integer> variables_;
  std::vector<Real> reals_;
  std::vector<Loop> loops_;
  /// That of every enclosing bound and condition.
  Varies control_ = Varies::Never;
};

} // namespace ptoc::fuzz
