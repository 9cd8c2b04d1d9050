// The address-level IR: a list of RV64IM instructions and `su.*` lines, over virtual registers until
// `allocateRegisters` has run. Control flow is structured: the only backward branch is the one that ends a
// loop.
#pragma once

#include "backend/text.h"
#include "ptoc/support/store.h"

namespace ptoc::backend {

struct Register;
using Reg = Id<Register>;
/// The same register before and after allocation.
inline constexpr Reg kZero{0};
/// The machine's registers, less `zero` and the base of the spill area.
inline constexpr size_t kAllocatable = 30;

/// How an instruction's operands are written.
enum class Form : uint8_t { Registers, Immediate, Load, Store, Branch, Special };

// X(enumerator, spelling, form)
// clang-format off
#define PTOC_OPCODES(X) \
  X(Add, "add", Registers) X(Sub, "sub", Registers) X(Mul, "mul", Registers) X(Div, "div", Registers) \
  X(Rem, "rem", Registers) X(And, "and", Registers) X(Or, "or", Registers) X(Xor, "xor", Registers) \
  X(Sll, "sll", Registers) X(Srl, "srl", Registers) X(Slt, "slt", Registers) X(Sltu, "sltu", Registers) \
  X(Mv, "mv", Registers) \
  X(Li, "li", Immediate) X(Addi, "addi", Immediate) X(Andi, "andi", Immediate) X(Xori, "xori", Immediate) \
  X(Slli, "slli", Immediate) X(Srai, "srai", Immediate) X(Slti, "slti", Immediate) X(Sltiu, "sltiu", Immediate) \
  X(Lb, "lb", Load) X(Lbu, "lbu", Load) X(Lhu, "lhu", Load) X(Lw, "lw", Load) X(Ld, "ld", Load) X(Sd, "sd", Store) \
  X(Beq, "beq", Branch) X(Bne, "bne", Branch) X(Blt, "blt", Branch) X(Bge, "bge", Branch) \
  X(Bltu, "bltu", Branch) X(Bgeu, "bgeu", Branch) X(Jump, "j", Branch) \
  X(Min, "", Special) X(Max, "", Special) X(Label, "", Special) X(LoopLabel, "", Special) \
  X(CoreId, "su.coreid", Special) X(ScalarParam, "su.param", Special) X(TensorParam, "su.param", Special) \
  X(Lines, "", Special)
// clang-format on

enum class Opcode : uint8_t {
#define PTOC_X(opcode, ...) opcode,
  PTOC_OPCODES(PTOC_X)
#undef PTOC_X
};

struct OpcodeInfo {
  std::string_view name;
  Form form;
};

inline constexpr std::array kOpcodes{
#define PTOC_X(opcode, name, form) OpcodeInfo{name, Form::form},
    PTOC_OPCODES(PTOC_X)
#undef PTOC_X
};

constexpr const OpcodeInfo& info(Opcode opcode) {
  return kOpcodes[static_cast<size_t>(opcode)];
}

/// A part of one of `Code`'s pools.
struct Slice {
  uint32_t begin = 0;
  uint32_t end = 0;
};

struct Instr {
  Opcode opcode = Opcode::Lines;
  Reg dest, a, b;
  /// A constant, a label, or a parameter's index.
  int64_t imm = 0;
  SourceLoc loc;
  /// For `Lines`: one `su.*` line or a whole vector loop, and the register for each `kHole` in it.
  Slice text, holes;
};

struct Code {
  static constexpr std::string_view kHole = "\x01";

  std::vector<Instr> instrs;
  Text text;
  std::vector<Reg> holes;
  uint32_t registers = 1;
  int64_t labels = 0;
};

/// Whether an I-type instruction can hold it.
constexpr bool fitsImmediate(int64_t value) {
  return value >= -2048 && value < 2048;
}

} // namespace ptoc::backend
