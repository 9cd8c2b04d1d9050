// Parses small kernels for tests.
#pragma once

#include "ptoc/frontend/frontend.h"

#include <doctest/doctest.h>

namespace ptoc::testing {

/// Puts statements in a kernel that has these names:
///
///     in %X: f32[32, 32] shard(0, 1)     %t: f32[8, 8]     %i32: i32[8]      %n: int
///     out %Y: f32[32, 32] shard(0, 1)    %u: f32[8]        %h: bf16[8, 8]    %s: f32
///     in %L: i32[6, 4] shard(0, _)       %m: bool[8]       in %V: f32[%size] line(0)
std::string inKernel(std::string_view statements);
/// The same under the header of printed IR.
std::string inPrinted(std::string_view statements, std::string_view after = "");

/// Also checks that the module verifies, and that it prints and parses back to itself.
ir::Module parseSoundly(std::string_view source, const frontend::Options& options = {});
/// The printed statements that follow those of `inKernel`, without indentation.
std::string printedStatements(std::string_view source, const frontend::Options& options = {});

/// Empty if the source is accepted.
std::vector<Diagnostic> errorsOf(std::string_view source, const frontend::Options& options = {});
/// Checks that there is one error, that it holds `message`, and that it points at the text between two `$`s.
void checkRejected(std::string marked, std::string_view message, const frontend::Options& options = {});

std::string repeated(std::string_view text, int count);

} // namespace ptoc::testing
