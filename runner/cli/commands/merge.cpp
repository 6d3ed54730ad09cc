#include <fmt/format.h>

#include "core/text.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/formats/report_json.hpp"
#include "runner/search/search.hpp"

namespace kernlaw::commands {
namespace {

void check_one_run(const std::vector<Report>& shards, const std::vector<std::string>& folders) {
  const Json first = shard_settings(shards[0]);
  const Index count = shards[0].settings.shard->count;
  std::map<Index, std::string> seen;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const Json own = shard_settings(shards[i]);
    for (const auto& setting : first.items()) {
      if (own.value(setting.key(), Json()) == setting.value()) continue;
      throw InputError(fmt::format("{} and {} are not shards of one run: they differ in {}", folders[0],
                                   folders[i], setting.key()));
    }
    const Index index = shards[i].settings.shard->index;
    if (index == 0 || index > count)
      throw InputError(fmt::format("{} claims to be shard {}/{}", folders[i], index, count));
    if (shards[i].incomplete)
      throw InputError(fmt::format("shard {}/{} in {} is incomplete", index, count, folders[i]));
    if (!seen.emplace(index, folders[i]).second)
      throw InputError(
          fmt::format("shard {}/{} is repeated, in {} and {}", index, count, seen[index], folders[i]));
  }
  std::vector<std::string> missing;
  for (Index index = 1; index <= count && missing.size() < 20; ++index) {
    if (!seen.contains(index)) missing.push_back(fmt::format("{}/{}", index, count));
  }
  if (!missing.empty()) throw InputError("missing shards: " + join(missing, ", "));
}

void add(LawResult& whole, const LawResult& part) {
  whole.tally += part.tally;
  whole.seconds += part.seconds;
  whole.excused |= part.excused;
  if (!std::ranges::equal(whole.known, part.known, {}, &KnownFailure::file, &KnownFailure::file)) {
    throw InputError("the shards are not of one run: they differ in the known failures of " + whole.label());
  }
  for (std::size_t i = 0; i < whole.known.size(); ++i) {
    whole.known[i].absorbed += part.known[i].absorbed;
    whole.known[i].state = std::min(whole.known[i].state, part.known[i].state);
  }
  const auto rank = [](const LawResult& result) {
    const Cause& cause = result.counterexample->cause;
    return std::tuple(cause.is_permitted(), cause.fit != Fit::good, result.found_near_miss, result.found_at);
  };
  if (part.counterexample && (!whole.counterexample || rank(part) < rank(whole))) {
    whole.counterexample = part.counterexample;
    whole.found_at = part.found_at;
    whole.found_near_miss = part.found_near_miss;
    whole.repeats = part.repeats;
  }
}

bool is_same_folder(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code unknown;
  return std::filesystem::equivalent(a, b, unknown);
}

}  // namespace

void prepare_merge(const std::vector<std::string>& folders, const std::filesystem::path& out) {
  if (std::ranges::none_of(folders, [&](const std::string& folder) { return is_same_folder(out, folder); }))
    set_aside(out, report_file_names());
}

int merge(const std::vector<std::string>& folders, const std::filesystem::path& out) {
  std::vector<Report> shards;
  for (const std::string& folder : folders) {
    shards.push_back(read_shard(folder, shards.empty() ? Carried::replaces : Carried::gives_way));
    if (is_same_folder(out, folder))
      throw InputError("--out is the shard " + folder + ", which would be lost");
  }
  check_one_run(shards, folders);
  check_report_folder(out);

  Report merged{shards[0].settings, shards[0].subjects};
  merged.settings.shard.reset();
  merged.settings.out = out;
  merged.machine = shards[0].machine;
  std::map<std::tuple<std::string, Element, const Law*>, LawResult> results;
  for (const Report& shard : shards) {
    merged.seconds += shard.seconds;
    for (const LawResult& part : shard.laws) {
      const auto [place, is_first] = results.try_emplace({part.subject, part.element, part.law}, part);
      if (!is_first) add(place->second, part);
    }
  }
  for (const SubjectRecord& subject : merged.subjects) {
    for (const Element element : subject.elements) {
      for (const Law* law : chosen_laws(merged.settings)) {
        if (!is_reported(*law, subject, merged.settings)) continue;
        const auto found = results.find({subject.name, element, law});
        // Release 0.2.0 had no such law.
        if (found == results.end() && is_accuracy_law(*law)) continue;
        if (found == results.end())
          throw InputError(
              fmt::format("no shard has a result for {} on {}", label_of(*law, element), subject.name));
        LawResult& result = merged.laws.emplace_back(std::move(found->second));
        if (result.counterexample) conclude(result);
      }
    }
  }
  pool_evidence(merged.laws);
  return publish(merged);
}

}  // namespace kernlaw::commands
