// One source on its way through the layers.
#pragma once

#include "driver/guard.h"
#include "ptoc/passes/pipeline.h"

namespace ptoc::driver {

/// Its functions throw `Error`, and add warnings and remarks to `diagnostics`.
class Compilation {
public:
  Compilation(const Source& source, const CompileOptions& options, const tilelib::Library& library,
              Diagnostics& diagnostics);

  using AfterPass = std::function<void(std::string_view pass, const ir::Module&)>;

  ir::Module parse() const;
  /// The IR after the passes that `goal` asks for.
  ir::Module lower(const Goal& goal, const AfterPass& afterPass = {});
  std::string assemble();
  std::string produce(const Goal& goal);
  /// Reads its own assembly back, as the simulator's program.
  sim::Program build();

  /// With the mesh of the latest `lower`.
  const Target& target() const { return target_; }

private:
  template <class Work>
  auto timed(std::string_view stage, Work work) const;
  void showIr(std::string_view pass, const ir::Module& module) const;
  void prove(ir::Module& module, Status statusIfUnproven);

  const Source& source_;
  const CompileOptions& options_;
  const tilelib::Library& library_;
  Diagnostics& diagnostics_;
  Target target_;
  /// What the back end asked the planner to leave free.
  int64_t spillBytes_ = 0;
  /// Lowered when no room can be found for the spills.
  int highestLevel_ = 2;
  /// Whether the source is printed IR that has its addresses already.
  bool wasPlanned_ = false;
};

Outputs outputsOf(const Signature& signature, std::vector<Array> tensors);
Run simulate(const sim::Program& program, const Launch& launch, const sim::Options& options);
Outputs interpret(ir::Module& module, const Launch& launch, const sim::Options& options);

} // namespace ptoc::driver
