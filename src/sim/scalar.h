// The scalar core's arithmetic, and its ways into RSRAM.
#pragma once

#include "sim/machine.h"

namespace ptoc::sim {

/// The result of an RV64IM operation; for a branch, whether it is taken.
inline int64_t evaluateScalar(Op op, int64_t a, int64_t b) {
  __extension__ using Wide = __int128;
  __extension__ using UnsignedWide = unsigned __int128;
  const auto ua = static_cast<uint64_t>(a), ub = static_cast<uint64_t>(b);
  const auto word = [](auto value) { return int64_t{static_cast<int32_t>(value)}; };
  const auto unsignedWord = [](int64_t value) { return int64_t{static_cast<uint32_t>(value)}; };
  const auto divide = [](int64_t x, int64_t y) {
    return y == 0 ? -1 : y == -1 ? wrappingMultiply(x, y) : x / y;
  };
  const auto remainder = [](int64_t x, int64_t y) { return y == 0 ? x : y == -1 ? 0 : x % y; };
  switch (op) {
  case Op::Add: return wrappingAdd(a, b);
  case Op::Sub: return static_cast<int64_t>(ua - ub);
  case Op::And: return a & b;
  case Op::Or: return a | b;
  case Op::Xor: return a ^ b;
  case Op::Sll: return static_cast<int64_t>(ua << (b & 63));
  case Op::Srl: return static_cast<int64_t>(ua >> (b & 63));
  case Op::Sra: return a >> (b & 63);
  case Op::Mul: return wrappingMultiply(a, b);
  case Op::Mulh: return static_cast<int64_t>(Wide{a} * b >> 64);
  case Op::Mulhsu: return static_cast<int64_t>(Wide{a} * ub >> 64);
  case Op::Mulhu: return static_cast<int64_t>(UnsignedWide{ua} * ub >> 64);
  case Op::Div: return divide(a, b);
  case Op::Divu: return ub == 0 ? -1 : static_cast<int64_t>(ua / ub);
  case Op::Rem: return remainder(a, b);
  case Op::Remu: return ub == 0 ? a : static_cast<int64_t>(ua % ub);
  case Op::Addw: return word(ua + ub);
  case Op::Subw: return word(ua - ub);
  case Op::Sllw: return word(ua << (b & 31));
  case Op::Srlw: return word(unsignedWord(a) >> (b & 31));
  case Op::Sraw: return word(a) >> (b & 31);
  case Op::Mulw: return word(ua * ub);
  case Op::Divw: return word(divide(word(a), word(b)));
  case Op::Divuw: return word(divide(unsignedWord(a), unsignedWord(b)));
  case Op::Remw: return word(remainder(word(a), word(b)));
  case Op::Remuw: return word(remainder(unsignedWord(a), unsignedWord(b)));
  case Op::SignExtend: return static_cast<int64_t>(ua << b) >> b;
  case Op::ZeroExtend: return static_cast<int64_t>(ua << b >> b);
  case Op::Slt:
  case Op::Blt: return a < b ? 1 : 0;
  case Op::Sltu:
  case Op::Bltu: return ua < ub ? 1 : 0;
  case Op::Beq: return a == b ? 1 : 0;
  case Op::Bne: return a != b ? 1 : 0;
  case Op::Bge: return a >= b ? 1 : 0;
  case Op::Bgeu: return ua >= ub ? 1 : 0;
  default: internalError("not an arithmetic instruction");
  }
}

class ScalarMemory {
public:
  explicit ScalarMemory(Machine& machine) : machine_(machine) {}

  /// The bytes, not yet extended by their sign.
  int64_t load(const Core& core, int64_t address, int64_t size);
  void store(const Core& core, int64_t address, int64_t size, int64_t value);
  void print(const Core& core, const PrintCommand& command);

private:
  void resolve(const Core& core, int64_t address, int64_t size, bool write);
  std::string formatBox(const Core& core, const PrintCommand& command, const Shape& shape);

  Machine& machine_;
  BoxOperand bytes_{.steps = {{.bytes = {1}}}};
  Operand operand_;
};

} // namespace ptoc::sim
