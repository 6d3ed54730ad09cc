// Runs the laws on the mutated copy of impl/. scripts/mutate builds and calls it.
//
//   driver coverage FILE MUTANTS CASES  runs with no mutant on, and writes which cases reach which site
//   driver test FILE MUTANT:CASES...    prints a line for each mutant: its number, its fate, and the details
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>

#include "kernlaw/impl.hpp"
#include "laws/engine/property.hpp"
#include "tests/laws/spec/tuned_calls.hpp"
#include "tools/mutation/switch.hpp"

namespace kernlaw::mutation {
namespace {

constexpr std::uint64_t seed = 1;
constexpr int threads = 2;
constexpr std::array elements = bit_exact_dtypes;
/// For one case. The coverage run has the same limits, which shows that a right kernel stays within them.
constexpr int processor_seconds = 3;
constexpr rlim_t address_space = rlim_t{4} << 30U;
/// Bit i stands for case i of a block.
using CaseBits = std::uint64_t;
constexpr Index block_cases = 64;

struct Bench {
  Bench() {
    for (const Law& law : all_laws()) {
      for (const Element element : elements) {
        if (element != Element::float32 && !law.name.ends_with("_cells")) continue;
        Property property = property_of(law, element);
        if (!property.routes().empty()) properties.push_back(std::move(property));
      }
    }
  }

  Property property_of(const Law& law, Element element) const {
    return {law, subject->info(), max_cells, promise::none, element};
  }

  /// The tuned calls come once in each type.
  Index tuned_calls() const { return elements.size() * tuned.size(); }

  /// The number after the last law's stands for the cell laws on the tuned calls.
  bool is_tuned(Index law) const { return law == properties.size(); }

  std::string name_of(Index law, Index number) const {
    return is_tuned(law) ? tuned.law_of(number % tuned.size()).name + ", tuned call " + std::to_string(number)
                         : properties[law].law().name + ", case " + std::to_string(number);
  }

  bool fails(Index law, Index number) {
    const itimerval limit{{}, {processor_seconds, 0}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    if (is_tuned(law)) {
      const Element element = elements.at(number / tuned.size());
      const Index which = number % tuned.size();
      return property_of(tuned.law_of(which), element)
          .check(probe, tuned.at(which, element), freedom::none)
          .failed();
    }
    const gen::Case input = properties[law].case_at(seed, number);
    return input && properties[law].check(probe, *input, freedom::none).failed();
  }

  impl::TunedCalls tuned;
  std::unique_ptr<Subject> subject = impl::subject();
  Probe probe{*subject};
  std::vector<Property> properties;
};

/// The cases of one block of one law that reach one site.
struct SiteCases {
  Index mutant;
  Index law;
  Index first;
  CaseBits cases;
};

void record_coverage(Bench& bench, const std::string& path, Index mutants, Index cases) {
  if (mutants > most_mutants) throw InputError("at most " + std::to_string(most_mutants) + " mutants fit");
  std::ofstream out(path, std::ios::binary);
  out.exceptions(std::ios::failbit | std::ios::badbit);
  const auto cover_block = [&](Index law, Index first, Index count) {
    std::vector<CaseBits> reaching(mutants);
    for (Index number = first; number < std::min(count, first + block_cases); ++number) {
      if (bench.fails(law, number)) throw InputError(bench.name_of(law, number) + " fails with no mutant on");
      for (Index mutant = 0; mutant < mutants; ++mutant) {
        if (!reached[mutant].load(std::memory_order_relaxed)) continue;
        reached[mutant].store(false, std::memory_order_relaxed);
        reaching[mutant] |= CaseBits{1} << (number - first);
      }
    }
    for (Index mutant = 0; mutant < mutants; ++mutant) {
      const SiteCases reach{mutant, law, first, reaching[mutant]};
      if (reach.cases != 0) out.write(reinterpret_cast<const char*>(&reach), sizeof reach);
    }
  };
  for (Index first = 0; first < cases; first += block_cases) {
    for (Index law = 0; law < bench.properties.size(); ++law) cover_block(law, first, cases);
  }
  // These come last, so that a mutant that they catch is one that the drawn cases missed.
  for (Index first = 0; first < bench.tuned_calls(); first += block_cases)
    cover_block(bench.properties.size(), first, bench.tuned_calls());
  out.close();
}

std::vector<SiteCases> read_coverage(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) throw InputError("cannot read " + path);
  std::vector<SiteCases> all;
  for (SiteCases reach{}; in.read(reinterpret_cast<char*>(&reach), sizeof reach);) all.push_back(reach);
  return all;
}

/// An exception ends the process by a signal, as any other crash does.
std::string fate_of(Bench& bench, const std::vector<SiteCases>& reaches, Index mutant, Index cases,
                    bool* reached_tuned) noexcept {
  active = static_cast<int>(mutant);
  Index tried = 0;
  for (const SiteCases& reach : reaches) {
    if (reach.mutant != mutant) continue;

    for (CaseBits rest = reach.cases; rest != 0; rest &= rest - 1) {
      const Index number = reach.first + std::countr_zero(rest);
      if (number >= cases && !bench.is_tuned(reach.law)) break;
      if (bench.is_tuned(reach.law)) *reached_tuned = true;
      if (bench.fails(reach.law, number)) return "caught " + bench.name_of(reach.law, number);
      ++tried;
    }
  }
  return tried == 0 ? "survived unreached" : "survived " + std::to_string(tried) + " cases";
}

/// The parent never calls the subject, so it has no threads for a fork to lose.
void test(Bench& bench, const std::vector<SiteCases>& reaches, Index mutant, Index cases) {
  // A child that crashes cannot say how far it came.
  static void* const shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw InputError(std::strerror(errno));
  bool* const reached_tuned = new (shared) bool(false);
  const pid_t child = fork();
  if (child == 0) {
    const std::string fate = fate_of(bench, reaches, mutant, cases, reached_tuned);
    std::cout << mutant << ' ' << fate << '\n' << std::flush;
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) throw InputError(std::strerror(errno));
  if (status == 0) return;
  const int cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const std::array own_faults{SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  if (std::ranges::count(own_faults, cause) == 0)
    throw InputError("mutant " + std::to_string(mutant) + " was ended from outside");
  std::cout << mutant << " caught " << (cause == SIGPROF ? "timeout" : "crash")
            << (*reached_tuned ? ", tuned call" : "") << '\n'
            << std::flush;
}

void run(const std::vector<std::string>& words) {
  const rlimit no_core{0, 0};
  const rlimit memory{address_space, address_space};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_AS, &memory);
  impl::set_threads(threads);
  Bench bench;
  if (words.at(0) == "coverage")
    return record_coverage(bench, words.at(1), std::stoul(words.at(2)), std::stoul(words.at(3)));
  const std::vector<SiteCases> reaches = read_coverage(words.at(1));
  for (const std::string& word : std::span(words).subspan(2))
    test(bench, reaches, std::stoul(word), std::stoul(word.substr(word.find(':') + 1)));
}

}  // namespace
}  // namespace kernlaw::mutation

int main(int count, char** words) try {
  kernlaw::mutation::run({words + 1, words + count});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "mutation driver: " << error.what() << '\n';
  return 2;
}
