// The exception that carries diagnostics.
#include "ptoc/support/diagnostic.h"

namespace ptoc {

Error::Error(Status status, std::vector<Diagnostic> diagnostics)
    : status(status), diagnostics(std::move(diagnostics)) {}

Error::Error(Status status, SourceLoc loc, std::string message, std::vector<Note> notes)
    : Error(status, {Diagnostic{Severity::Error, loc, std::move(message), std::move(notes), {}}}) {}

const char* Error::what() const noexcept {
  return diagnostics.empty() ? "error" : diagnostics.front().message.c_str();
}

void reject(SourceLoc loc, std::string message, std::vector<Note> notes) {
  throw Error(Status::Rejected, loc, std::move(message), std::move(notes));
}

void misuse(std::string message) {
  throw Error(Status::Usage, {}, std::move(message));
}

void internalError(std::string message, SourceLoc loc) {
  throw Error(Status::Internal, loc, "internal error: " + std::move(message));
}

} // namespace ptoc
