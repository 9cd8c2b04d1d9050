// Writes `su.*` lines, leaving a hole for each register.
#pragma once

#include "backend/lowering.h"

namespace ptoc::backend {

/// In double quotes, escaped as the GNU assembler expects.
std::string quoted(std::string_view text);

/// The length without the `max` that keeps it from being negative: the machine counts such a length as 0.
ir::ExprId unclamped(const ir::Exprs& exprs, ir::ExprId length);

/// A scalar as an element of `dtype`.
struct Element {
  DType dtype;
  ir::ExprId value;
};

/// One instruction: a line, or the lines of a vector loop. Only one may be in the making at a time.
class Lines {
public:
  explicit Lines(Lowering& lowering);

  Lines& operator<<(std::string_view text) {
    code_.text << text;
    return *this;
  }
  Lines& operator<<(int64_t value);
  Lines& operator<<(Reg reg);
  Lines& operator<<(ir::ExprId value);
  Lines& operator<<(const ir::Shape& shape);
  Lines& operator<<(const Box& box);
  Lines& operator<<(Element element);
  /// A box in the form that `su.mma` takes.
  Lines& matrix(const Box& box);
  Lines& comment(std::string_view text);

  void nextLine(std::string_view indent = {});
  /// Appends the instruction. Throws `Error` if it reads more registers than the machine can.
  void finish();

private:
  void place(const Box& box);
  void checkRegisters(size_t firstHole, size_t limit, std::string_view what) const;

  Lowering& lowering_;
  Code& code_;
  Instr instr_;
  size_t lineHoles_;
};

} // namespace ptoc::backend
