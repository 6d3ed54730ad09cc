// What the laws catch: every fault of the catalogue, every correct kernel that differs, and every dodger.
#pragma once

#include "audit/catalogue/catalogue.hpp"
#include "audit/catalogue/correct_kernels.hpp"
#include "audit/catalogue/dodgers.hpp"
#include "runner/search/search.hpp"

namespace kernlaw {

struct Catch {
  const Law* law = nullptr;
  /// Up to and including the first that failed.
  Index cases = 0;
  /// Of the shrunk case, and the time that shrinking took. Absent in a quick audit.
  std::optional<Index> cells;
  double shrink_seconds = 0;
  bool hangs = false;
};

struct FaultResult {
  const Fault* fault = nullptr;
  std::vector<Catch> catches;
  Index witness_cells = 0;
  bool passes_allclose = false;

  Index fewest_cases() const;
  std::optional<Index> fewest_cells() const;
};

struct RightResult {
  const RightKernel* kernel = nullptr;
  Index cases = 0;
  /// The law and the message of each.
  std::vector<std::string> false_alarms;
  bool passes_allclose = false;
};

struct DodgerResult {
  const Dodger* dodger = nullptr;
  /// Why it got no pass. Empty if it got one.
  std::string stopped_by;
};

struct AuditOptions {
  /// Its seed, cases, jobs, max_cells and freedoms are used. Faults that the freedoms permit are left out.
  Settings settings;
  /// Globs of the names of faults, correct kernels and dodgers. None means all.
  std::vector<std::string> only;
  /// Stop at the first law that catches a fault, and shrink nothing.
  bool quick = false;
};

struct Audit {
  AuditOptions options;
  std::vector<FaultResult> faults;
  std::vector<RightResult> right_kernels;
  std::vector<DodgerResult> dodgers;
  double seconds = 0;

  /// Whether every law was run on every fault, so that a law's catching nothing means something.
  bool is_whole() const {
    return !options.quick && options.only.empty() && options.settings.allowed == freedom::none;
  }
  std::vector<std::string> faults_caught_by(const Law& law) const;
  /// The headline figures, a sentence each.
  std::vector<std::string> summary() const;
  int exit_status() const;
};

Audit run_audit(const AuditOptions& options, const Progress& progress);

std::string audit_json(const Audit& audit);
std::string audit_html(const Audit& audit);

}  // namespace kernlaw
