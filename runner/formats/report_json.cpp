#include "runner/formats/report_json.hpp"

#include "runner/formats/files.hpp"
#include "runner/report/renderings.hpp"
#include "runner/search/narrowing.hpp"

namespace kernlaw {
namespace {

constexpr Index report_format = 1;
const std::vector<std::string> known_states{"still-fails", "now-passes", "not-checked"};

Index count_in(const Json& object, std::string_view key) { return index_of(member(object, key), key); }
std::vector<std::string> texts_in(const Json& object, std::string_view key) {
  return texts_of(member(object, key), key);
}
Json or_null(const auto& optional) { return optional ? Json(*optional) : Json(); }

/// What merge needs of a shard's result besides what every report says.
Json merge_state(const LawResult& result) {
  return {{"offered", result.offered},
          {"required", result.required},
          {"excused", result.excused},
          {"declined_classes", result.tally.declined_classes},
          {"explanations", result.tally.explanations.least()},
          {"not_shared", result.tally.not_shared},
          {"seconds", result.seconds},
          {"is_ours", result.is_ours},
          {"footprint_lacked", result.tally.footprint.lacked_by_some},
          {"footprint_evidence", result.tally.footprint.evidence},
          {"a_wrong_value", or_null(result.tally.footprint.a_wrong_value)},
          {"fits", result.tally.fits},
          {"layouts_judged", result.tally.layouts_judged},
          {"is_library", result.is_library},
          {"named_layouts", result.named_layouts}};
}

Json operations_json(const std::set<const Operation*>& operations) {
  Json names = Json::array();
  for (const Operation* operation : all_operations()) {
    if (operations.contains(operation)) names.push_back(operation->name);
  }
  return names;
}

Json substantial_json(const Answers& answers) {
  Json substantial = Json::object();
  for (const Operation* operation : all_operations()) {
    if (const auto found = answers.substantial.find(operation); found != answers.substantial.end())
      substantial[operation->name] = {{"judged", found->second.judged}, {"declined", found->second.declined}};
  }
  return substantial;
}

Json incidents_json(const Incidents& incidents) {
  return {{"excused", incidents.excused},
          {"other_bits", incidents.other_bits},
          {"other_bits_on_second_call", (incidents.broken & promise::deterministic) != 0},
          {"other_bits_alone", (incidents.broken & promise::batch_invariant) != 0},
          {"slow_calls", incidents.slow_calls},
          {"memory_restarts", incidents.memory_restarts}};
}

Incidents incidents_from_json(const Json& json) {
  return {count_in(json, "excused"), count_in(json, "other_bits"),
          (member(json, "other_bits_on_second_call").get<bool>() ? promise::deterministic : promise::none) |
              (member(json, "other_bits_alone").get<bool>() ? promise::batch_invariant : promise::none),
          count_in(json, "slow_calls"), count_in(json, "memory_restarts")};
}

/// The shares of the permitted error are in thousandths.
Json accuracy_json(const oracle::Accuracy& accuracy) {
  return {{"sharp", accuracy.sharp},           {"blunt", accuracy.blunt},
          {"not_judged", accuracy.not_judged}, {"measured", accuracy.measured},
          {"most_used", accuracy.most_used},   {"total_used", accuracy.total_used},
          {"rechecked", accuracy.rechecked},   {"distrusted", accuracy.distrusted}};
}

oracle::Accuracy accuracy_from_json(const Json& json) {
  const auto count = [&](const char* key) { return count_in(json, key); };
  oracle::Accuracy accuracy{count("sharp"),    count("blunt"),     count("not_judged"),
                            count("measured"), count("most_used"), count("total_used")};
  // Release 0.2.0 did not count these.
  if (json.contains("rechecked")) accuracy.rechecked = count("rechecked");
  if (json.contains("distrusted")) accuracy.distrusted = count("distrusted");
  return accuracy;
}

Json sharp_calls_json(const Operation& operation, const std::vector<SharpCalls>& results) {
  Json json = Json::object();
  for (std::size_t i = 0; i < results.size(); ++i) {
    json[signature_of(operation).outputs[i].name] = {{"sharp", results[i].sharp},
                                                     {"untold", results[i].untold},
                                                     {"large_sharp", results[i].large_sharp},
                                                     {"large_untold", results[i].large_untold}};
  }
  return json;
}

std::vector<SharpCalls> sharp_calls_from_json(const Operation& operation, const Json& json) {
  std::vector<SharpCalls> results;
  for (const Operand& output : signature_of(operation).outputs) {
    const auto count = [&](const char* key) { return count_in(member(json, output.name), key); };
    results.push_back({count("sharp"), count("untold"), count("large_sharp"), count("large_untold")});
  }
  return results;
}

Answers answers_from_json(const Json& law, const LawResult& result) {
  Answers answers;
  if (law.contains("answers")) {
    const auto read = [&](const char* key, std::set<const Operation*>& operations) {
      for (const std::string& name : texts_in(law["answers"], key)) operations.insert(&operation_named(name));
    };
    read("valid", answers.valid);
    read("invalid", answers.invalid);
    read("declined", answers.declined);
  } else if (result.through.size() == 1 && result.tally.cases > 0) {
    // An older report lacks the key, but a law with one operation can only have been answered by that one.
    answers.valid.insert(&operation_named(result.through[0]));
  }
  const Operation* const own = result.law->cases.operation;
  if (law.contains("accuracy")) answers.accuracy[own] = accuracy_from_json(law["accuracy"]);
  if (law.contains("cases_by_result")) {
    answers.sharp_calls[own] = sharp_calls_from_json(*own, law["cases_by_result"]);
  } else if (law.contains("accuracy") && !law["merge_state"].contains("fits")) {
    // Release 0.2.0 counted only cells.
    answers.sharp_calls[own] = {
        {answers.accuracy[own].sharp, answers.accuracy[own].cells() - answers.accuracy[own].sharp}};
  }
  if (!law.contains("substantial")) {
    // The first release did not count them, and took any valid call for one.
    for (const Operation* operation : answers.valid) answers.substantial[operation].judged = 1;
    return answers;
  }
  for (const std::string& name : texts_in(law, "confined")) answers.confined.insert(&operation_named(name));
  for (const auto& item : law["substantial"].items()) {
    answers.substantial[&operation_named(item.key())] = {count_in(item.value(), "judged"),
                                                         count_in(item.value(), "declined")};
  }
  return answers;
}

Json pairs_json(const gen::PairMap& pairs) {
  Json factors = Json::array();
  for (const gen::Factor& factor : pairs.factors)
    factors.push_back({{"name", factor.name}, {"classes", factor.classes}});
  return {{"due", pairs.due.count()},
          {"met", pairs.met.count()},
          {"factors", factors},
          {"due_map", pairs.due.rows},
          {"met_map", pairs.met.rows}};
}

gen::PairMap pairs_from_json(const Json& json) {
  std::vector<gen::Factor> factors;
  for (const Json& factor : list_of(member(json, "factors"), "factors")) {
    factors.push_back({text_of(member(factor, "name"), "a factor's name"), texts_in(factor, "classes")});
    if (factors.back().classes.size() > 64) throw InputError("a factor has more than 64 classes");
  }
  if (!factors.empty()) factors.back().is_layout = true;
  gen::PairMap pairs(std::move(factors));
  for (const auto& [key, set] : {std::pair{"due_map", &pairs.due}, {"met_map", &pairs.met}}) {
    if (list_of(member(json, key), key).size() != set->rows.size())
      throw InputError(std::string(key) + " does not fit its factors");
    std::ranges::transform(json[key], set->rows.begin(),
                           [name = key](const Json& row) { return index_of(row, name); });
  }
  return pairs;
}

Json sizes_json(const LawResult& result) {
  const Tally& tally = result.tally;
  Json json{{"cases", tally.sizes.cases},
            {"failures", tally.sizes.failures},
            {"largest", tally.largest},
            {"axes", gen::Geometry(*result.law->cases.operation).axis_names()},
            {"extent_map", tally.extents.rows}};
  for (std::size_t state = 0; state < size_state_names.size(); ++state)
    json[std::string(size_state_names[state])] = tally.sizes.classes_that_are(static_cast<SizeState>(state));
  if (!tally.sizes.pairs.factors.empty()) json["pairs"] = pairs_json(tally.sizes.pairs);
  return json;
}

void read_sizes(const Json& json, Tally& tally) {
  tally.sizes = {count_in(json, "cases"), count_in(json, "failures")};
  for (const Json& extent : list_of(member(json, "largest"), "largest"))
    tally.largest.push_back(index_of(extent, "largest"));
  if (json.contains("pairs")) tally.sizes.pairs = pairs_from_json(json["pairs"]);
  tally.extents.rows = member(json, "extent_map").get<std::vector<std::uint32_t>>();
  for (std::size_t state = 0; state < size_state_names.size(); ++state) {
    for (const std::string& name :
         texts_of(json.value(size_state_names[state], Json::array()), "a class of size"))
      tally.sizes.note(name, static_cast<SizeState>(state));
  }
}

Json law_json(const LawResult& result, bool is_shard) {
  const Tally& tally = result.tally;
  Json classes = Json::object();
  for (unsigned bit = 0; bit < tally.reached.size(); ++bit) {
    if (tally.reached[bit] > 0) classes[class_name(*result.law, bit)] = tally.reached[bit];
  }
  Json known = Json::array();
  for (const KnownFailure& failure : result.known) {
    known.push_back({{"file", failure.file},
                     {"state", known_states[static_cast<std::size_t>(failure.state)]},
                     {"absorbed", failure.absorbed},
                     {"tells_its_bug", failure.tells_its_bug}});
  }
  const std::optional<Counterexample>& example = result.counterexample;
  Json json{{"name", result.law->name},
            {"subject", result.subject},
            {"dtype", name_of(result.element)},
            {"status", name_of(status_of(result))},
            {"outcome", outcome_of(result)},
            {"cases", tally.cases},
            {"failures", tally.failures},
            {"declined", tally.declined},
            {"left_out", tally.left_out},
            {"stored", result.stored},
            {"stored_failures", result.stored_failures},
            {"known", known},
            {"exhaustive", result.exhausted.empty() ? Json() : Json(result.exhausted)},
            {"through", result.through},
            {"lacking", result.lacking},
            {"answers",
             {{"valid", operations_json(tally.answers.valid)},
              {"invalid", operations_json(tally.answers.invalid)},
              {"declined", operations_json(tally.answers.declined)}}},
            {"substantial", substantial_json(tally.answers)},
            {"confined", operations_json(tally.answers.confined)},
            {"incidents", incidents_json(tally.incidents)},
            {"classes", classes},
            {"uncovered", class_names(*result.law, result.uncovered())},
            {"explained_by", names_of(example ? example->explained_by() : freedom::none)},
            {"counterexample", nullptr}};
  if (example) {
    json["counterexample"] = {{"file", case_file_of(result).string()},
                              {"cells", cells_of(example->input)},
                              {"kind", name_of(example->failure.kind)},
                              {"message", example->failure.message},
                              {"found_at", result.found_at},
                              {"text", describe(*example)}};
    if (result.found_near_miss) json["counterexample"]["near_miss"] = true;
  }
  if (!tally.extents.rows.empty() || !tally.sizes.classes.empty()) json["sizes"] = sizes_json(result);
  if (result.accuracy().cells() > 0) json["accuracy"] = accuracy_json(result.accuracy());
  if (const Operation* own = result.law->cases.operation; tally.answers.sharp_calls.contains(own))
    json["cases_by_result"] = sharp_calls_json(*own, tally.answers.sharp_calls.at(own));
  if (is_shard) json["merge_state"] = merge_state(result);
  return json;
}

LawResult law_from_json(const Json& json, const std::filesystem::path& folder) {
  const Json& state = member(json, "merge_state");
  LawResult result{&law_named(member(json, "name").get<std::string>()), member(json, "subject"),
                   member(json, "through"), member(json, "lacking"), member(state, "offered")};
  result.element = float_dtype_named(json.value("dtype", "float32"));
  result.tally = {count_in(json, "cases"),
                  count_in(json, "failures"),
                  count_in(json, "declined"),
                  count_in(json, "left_out"),
                  {},
                  count_in(state, "declined_classes"),
                  Explanations(member(state, "explanations").get<std::vector<Freedoms>>()),
                  member(state, "not_shared")};
  result.tally.answers = answers_from_json(json, result);
  // The first release wrote none of these.
  if (json.contains("incidents")) {
    result.tally.incidents = incidents_from_json(json["incidents"]);
    result.tally.footprint.lacked_by_some = member(state, "footprint_lacked");
    std::vector<Index> evidence = member(state, "footprint_evidence");
    evidence.resize(result.tally.footprint.evidence.size());
    std::ranges::copy(evidence, result.tally.footprint.evidence.begin());
  }
  if (!state.value("a_wrong_value", Json()).is_null())
    result.tally.footprint.a_wrong_value = state["a_wrong_value"];
  result.tally.fits = state.value("fits", result.tally.fits);
  result.is_ours = state.value("is_ours", result.subject == "impl" || result.subject == "oracle");
  if (json.contains("sizes")) read_sizes(json["sizes"], result.tally);
  for (const auto& reached : member(json, "classes").items()) {
    result.tally.reached[std::countr_zero(classes_named(*result.law, {reached.key()}))] =
        index_of(reached.value(), "a class's count");
  }
  const Classes possible = classes_named(*result.law, class_names(*result.law, ~Classes{0}));
  result.required = count_in(state, "required") & possible;
  result.excused = count_in(state, "excused");
  result.tally.layouts_judged = state.value("layouts_judged", Classes{0});
  result.is_library = state.value("is_library", true);
  result.named_layouts = state.value("named_layouts", Classes{0}) & possible;
  result.seconds = member(state, "seconds");
  if (!member(json, "exhaustive").is_null()) result.exhausted = json["exhaustive"];
  for (const Json& known : list_of(member(json, "known"), "known")) {
    const auto found = std::ranges::find(known_states, member(known, "state").get<std::string>());
    if (found == known_states.end()) throw InputError("a known failure has an unknown state");
    result.known.push_back({member(known, "file"),
                            static_cast<KnownFailure::State>(found - known_states.begin()),
                            count_in(known, "absorbed"), known.value("tells_its_bug", true)});
  }
  if (!member(json, "counterexample").is_null()) {
    result.counterexample = read_case_file(folder / case_file_of(result));
    if (result.counterexample->law != result.law)
      throw InputError(case_file_of(result).string() + " is a case of another law");
    result.found_at = count_in(json["counterexample"], "found_at");
    result.found_near_miss = json["counterexample"].value("near_miss", false);
    result.repeats = member(json, "status") != "flaky";
  }
  if (result.tally.failures > 0 && !result.counterexample)
    throw InputError(result.law->name + " has failures but no counterexample");
  return result;
}

std::vector<Element> dtypes_in(const Json& object, const char* key) {
  std::vector<Element> dtypes;
  for (const std::string& name : texts_in(object, key)) dtypes.push_back(float_dtype_named(name));
  return dtypes;
}

Report report_from_json(const Json& json, const std::filesystem::path& folder, Carried carried) {
  check_format(json, report_format);
  if (member(json, "shard").is_null()) throw InputError("it is not from a run with --shard");
  if (define_carried(json, carried))
    throw InputError("its formulas differ from those of the shards before it");
  Report report;
  report.shard_version = member(json, "kernlaw").get<std::string>();
  Settings& settings = report.settings;
  const Json& stored = member(json, "settings");
  settings.shard = {count_in(json["shard"], "index"),
                    index_of(member(json["shard"], "count"), "count", 100'000)};
  settings.seed = count_in(json, "seed");
  settings.allowed = freedoms_named(texts_in(json, "allowed"));
  settings.laws = texts_in(stored, "law");
  settings.skip = texts_in(stored, "skip");
  if (!member(stored, "cases").is_null()) settings.cases = index_of(stored["cases"], "cases");
  if (!member(stored, "time_ms").is_null())
    settings.time = std::chrono::milliseconds(index_of(stored["time_ms"], "time_ms"));
  settings.exhaustive = member(stored, "exhaustive");
  settings.max_cells = count_in(stored, "max_cells");
  for (const std::string& name : texts_in(stored, "require"))
    settings.required.push_back(&operation_named(name));
  // The reports of the first release have none of these.
  const auto listed = [&](const char* key) { return texts_of(stored.value(key, Json::array()), key); };
  settings.narrowing = {listed("op"), listed("axis"), listed("set"), listed("shape")};
  settings.formulas = {listed("formulas"), listed("dtype_of")};
  settings.shapes = shapes_of(settings.narrowing);
  settings.subject_options.functions = named_functions(settings.narrowing);
  if (!stored.value("max_shapes", Json()).is_null())
    settings.max_shapes = index_of(stored["max_shapes"], "max_shapes");
  if (stored.value("deterministic", false)) settings.demanded |= promise::deterministic;
  if (stored.value("batch_invariant", false)) settings.demanded |= promise::batch_invariant;
  if (stored.contains("dtype")) settings.subject_options.elements = dtypes_in(stored, "dtype");
  settings.subjects.clear();
  for (const Json& subject : list_of(member(json, "subjects"), "subjects")) {
    report.subjects.push_back({member(subject, "name"), member(subject, "details"),
                               member(subject, "operations"), subject.value("unusable", Json::object())});
    report.subjects.back().compiled = texts_of(subject.value("compiled", Json::array()), "compiled");
    report.subjects.back().has_fences = subject.value("fences", true);
    if (subject.contains("dtypes")) report.subjects.back().elements = dtypes_in(subject, "dtypes");
    settings.subjects.push_back(report.subjects.back().name);
  }
  report.incomplete = member(json, "incomplete");
  report.seconds = member(json, "seconds");
  report.machine = member(json, "machine");
  for (const Json& law : list_of(member(json, "laws"), "laws"))
    report.laws.push_back(law_from_json(law, folder));
  return report;
}

Json settings_json(const Settings& settings) {
  Json required = Json::array();
  for (const Operation* operation : settings.required) required.push_back(operation->name);
  return {{"law", settings.laws},
          {"skip", settings.skip},
          {"cases", or_null(settings.cases)},
          {"time_ms", settings.time ? Json(settings.time->count()) : Json()},
          {"exhaustive", settings.exhaustive},
          {"max_cells", settings.max_cells},
          {"op", settings.narrowing.operations},
          {"axis", settings.narrowing.axes},
          {"set", settings.narrowing.values},
          {"shape", settings.narrowing.shapes},
          {"dtype", names_of(settings.subject_options.elements)},
          {"formulas", settings.formulas.files},
          {"dtype_of", settings.formulas.tensor_types},
          {"max_shapes", or_null(settings.max_shapes)},
          {"deterministic", (settings.demanded & promise::deterministic) != 0},
          {"batch_invariant", (settings.demanded & promise::batch_invariant) != 0},
          {"require", required}};
}

}  // namespace

Json to_json(const Report& report) {
  const Settings& settings = report.settings;
  Json subjects = Json::array();
  for (const SubjectRecord& subject : report.subjects) {
    subjects.push_back({{"name", subject.name},
                        {"details", subject.details},
                        {"operations", subject.operations},
                        {"dtypes", names_of(subject.elements)}});
    if (!subject.unusable.empty()) subjects.back()["unusable"] = subject.unusable;
    if (!subject.compiled.empty()) subjects.back()["compiled"] = subject.compiled;
    if (!subject.has_fences) subjects.back()["fences"] = false;
  }
  Json laws = Json::array();
  for (const LawResult& result : report.laws) laws.push_back(law_json(result, settings.shard.has_value()));
  Json not_checked = Json::array();
  for (const NotChecked& item : report.not_checked())
    not_checked.push_back({{"operation", item.operation},
                           {"subject", item.subject},
                           {"dtype", name_of(item.element)},
                           {"reason", item.standing.reason}});
  return {{"format", report_format},
          {"kernlaw", KERNLAW_VERSION},
          {"seed", settings.seed},
          {"allowed", names_of(settings.allowed)},
          {"exit_status", report.exit_status()},
          {"verdict", verdict_of(report)},
          {"verdict_notes", verdict_notes(report)},
          {"summary", closing_summary(report)},
          {"incomplete", report.incomplete},
          {"not_checked", not_checked},
          {"shard", settings.shard ? Json{{"index", settings.shard->index}, {"count", settings.shard->count}}
                                   : Json()},
          {"settings", settings_json(settings)},
          {"seconds", report.seconds},
          {"machine", report.machine},
          {"subjects", subjects},
          {"formulas", formulas_json(report.formulas())},
          {"replaced_formulas", report.replaced_formulas()},
          {"laws", laws}};
}

Json shard_settings(const Report& report) {
  Json json = settings_json(report.settings);
  json.erase("formulas");  // Their texts are compared as they are read.
  json["version of kernlaw"] = report.shard_version;
  json["seed"] = report.settings.seed;
  json["allow"] = names_of(report.settings.allowed);
  json["number of shards"] = report.settings.shard.value_or(Shard{}).count;
  json["subject"] = report.settings.subjects;
  for (const SubjectRecord& subject : report.subjects) {
    json["operations offered"].push_back(subject.operations);
    json["types checked"].push_back(names_of(subject.elements));
  }
  return json;
}

Report read_shard(const std::filesystem::path& folder, Carried carried) {
  const std::filesystem::path file = folder / "report.json";
  const std::string text = read_file(file);
  try {
    return report_from_json(parse_json(text), folder, carried);
  } catch (const InputError& error) {
    throw InputError("cannot merge " + file.string() + ": " + error.what());
  } catch (const Json::exception& error) {
    throw InputError("cannot merge " + file.string() + ": it is damaged: " + error.what());
  }
}

}  // namespace kernlaw
