// The spelling of instructions.
#include "backend/printer.h"

namespace ptoc::backend {
namespace {

constexpr auto kRegisterNames = std::to_array<std::string_view>(
    {"zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0",  "a1",  "a2", "a3", "a4", "a5",
     "a6",   "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6"});

class Printer {
public:
  Printer(const Code& code, const Signature& signature, Text& text)
      : code_(code), signature_(signature), text_(text), labels_(code.labels) {}

  void print(const Instr& instr) {
    const bool isLabel = instr.opcode == Opcode::Label || instr.opcode == Opcode::LoopLabel;
    if (isLabel)
      return write(".L", instr.imm, ":\n");
    locate(instr.loc);
    const OpcodeInfo& about = info(instr.opcode);
    switch (about.form) {
    case Form::Registers:
      write("  ", about.name, " ", instr.dest, ", ", instr.a, instr.b ? ", " : "", instr.b);
      break;
    case Form::Immediate:
      write("  ", about.name, " ", instr.dest, ", ", instr.a, instr.a ? ", " : "", instr.imm);
      break;
    case Form::Load:
    case Form::Store:
      write("  ", about.name, " ", instr.dest ? instr.dest : instr.b, ", ", instr.imm, "(", instr.a, ")");
      break;
    case Form::Branch:
      write("  ", about.name, " ", instr.a, instr.a ? ", " : "", instr.b, instr.b ? ", .L" : ".L", instr.imm);
      break;
    case Form::Special: printSpecial(instr); break;
    }
    text_ << "\n";
  }

private:
  void writeOne(std::string_view text) { text_ << text; }
  void writeOne(int64_t value) { text_ << value; }
  void writeOne(Reg reg) { text_ << (reg ? kRegisterNames[reg.index] : ""); }
  template <class... Parts>
  void write(const Parts&... parts) {
    (writeOne(parts), ...);
  }

  void locate(SourceLoc loc) {
    if (loc.line == 0 || (loc.line == loc_.line && loc.column == loc_.column))
      return;
    loc_ = loc;
    write("  .loc 1 ", loc.line, " ", loc.column, "\n");
  }

  void printSpecial(const Instr& instr) {
    if (instr.opcode == Opcode::Lines)
      return printLines(instr);
    if (instr.opcode == Opcode::Min || instr.opcode == Opcode::Max)
      return printExtreme(instr);
    write("  ", info(instr.opcode).name, " ", instr.dest);
    if (instr.opcode != Opcode::CoreId)
      write(", ", instr.opcode == Opcode::ScalarParam ? signature_.scalars[instr.imm].name
                                                      : signature_.tensors[instr.imm].name);
  }

  void printLines(const Instr& instr) {
    std::string_view rest = code_.text.view().substr(instr.text.begin, instr.text.end - instr.text.begin);
    write("  ");
    for (uint32_t hole = instr.holes.begin; hole < instr.holes.end; ++hole) {
      const size_t before = rest.find(Code::kHole);
      write(rest.substr(0, before), code_.holes[hole]);
      rest.remove_prefix(before + 1);
    }
    write(rest);
  }

  /// RV64IM has no `min` or `max`: the result starts as one operand, and a branch skips its replacement.
  void printExtreme(const Instr& instr) {
    const bool isMin = instr.opcode == Opcode::Min;
    // The usual result comes first: `min(left, block)` is mostly `block`, and `max(length, 0)` mostly
    // `length`.
    const bool startsAsB = instr.dest == instr.b || (isMin && instr.dest != instr.a);
    const Reg first = startsAsB ? instr.b : instr.a;
    const Reg other = startsAsB ? instr.a : instr.b;
    if (instr.dest != first)
      write("  mv ", instr.dest, ", ", first, "\n");
    write("  bge ", isMin ? other : instr.dest, ", ", isMin ? instr.dest : other, ", .L", labels_, "\n");
    write("  mv ", instr.dest, ", ", other, "\n.L", labels_, ":");
    ++labels_;
  }

  const Code& code_;
  const Signature& signature_;
  Text& text_;
  int64_t labels_;
  SourceLoc loc_;
};

} // namespace

void printCode(const Code& code, const Signature& signature, Text& text) {
  constexpr size_t kTypicalLine = 48;
  text.reserve(text.size() + code.text.size() + 2 * code.holes.size() + kTypicalLine * code.instrs.size());
  Printer printer(code, signature, text);
  for (const Instr& instr : code.instrs)
    printer.print(instr);
}

} // namespace ptoc::backend
