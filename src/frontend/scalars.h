// Evaluates expressions. `what` names the use, for the message when the value is of the wrong kind.
#pragma once

#include "frontend/context.h"

namespace ptoc::frontend {

Value evaluate(Context& context, const Node& node);
/// The same, but a word must be one that the language uses.
Value evaluateArgument(Context& context, const Node& node);
Scalar evaluateScalar(Context& context, const Node& node, std::string_view what);
Scalar evaluateInteger(Context& context, const Node& node, std::string_view what);
int64_t evaluateStatic(Context& context, const Node& node, std::string_view what, ir::Range allowed = {});

/// The index in `choices` of the word that `node` is or holds. `what` is a noun, such as "dtype".
size_t chooseWord(Context& context, const Node& node, std::span<const std::string_view> choices,
                  std::string_view what);
template <class Enum>
Enum evaluateWord(Context& context, const Node& node, std::string_view what) {
  return static_cast<Enum>(chooseWord(context, node, kNames<Enum>, what));
}
DType evaluateDtype(Context& context, Name name);

/// Spells out `h`, `v` and `a`.
std::string_view inFull(std::string_view word);

/// "a tile", "the word `max`" and so on.
std::string describeKind(const Context& context, const Value& value);
/// A note on the definition, if `node` is a name.
std::vector<Note> whereDefined(const Context& context, const Node& node);

} // namespace ptoc::frontend
