// The flags of the commands that run laws, and how they combine with the settings file.
#include "audit/command.hpp"
#include "core/advice.hpp"
#include "core/text.hpp"
#include "oracle/freedoms.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/cli/package_link.hpp"
#include "runner/main/flags.hpp"
#include "runner/search/narrowing.hpp"
#include "subjects/python/caller.hpp"

namespace kernlaw {
namespace {

void add_config(CLI::App& app) {
  app.add_option("--config")
      ->description("A settings file, or none (default: kernlaw.toml, if there is one)")
      ->type_name("FILE");
}

/// Only the Python package gives these, so they are in no help.
void add_caller(CLI::App& app) {
  app.add_option("--caller")->group("");
  app.add_option("--reference")->group("");
}

/// Gives whether the caller is a test under pytest.
bool apply_caller(const CLI::App& app, Settings& settings) {
  if (app.count("--caller") == 0) return false;
  const Json given = parse_json(app.get_option("--caller")->as<std::string>());
  const CallerLinks links{.requests = given.at("requests"),
                          .control = given.at("control"),
                          .last_words = given.at("last_words"),
                          .termination = given.at("termination"),
                          .terminal = given.at("terminal"),
                          .thread = given.at("thread"),
                          .traceback_signal = given.at("traceback_signal"),
                          .module = given.at("module"),
                          .has_timeout = app.count("--timeout") > 0};
  settings.subject_options.caller = std::make_shared<Caller>(links);
  if (links.module.empty()) settings.jobs = 1;
  return given.at("is_under_pytest");
}

/// That of --config, or kernlaw.toml if the working folder has one.
std::optional<std::string> settings_file(const CLI::App& app) {
  Texts given = app.get_option("--config")->results();
  const std::string file = given.empty() ? "kernlaw.toml" : given.back();
  if (given.empty() ? !std::filesystem::exists(file) : file == "none") return std::nullopt;
  return file;
}

/// A command on stored cases takes only how to start a subject and what its kernels take, and says so.
Settings configured(const CLI::App& app, bool is_for_stored_cases = false) {
  Settings settings;
  if (app.count("--reference") > 0) define_packages_reference(app.get_option("--reference")->as<int>());
  // The file may name their operations.
  load_formula_files(app.get_option("--formulas")->results());
  if (const std::optional<std::string> file = settings_file(app)) {
    apply_settings_file(*file, settings);
    std::cerr << "settings from " << *file;
    if (is_for_stored_cases) {
      std::cerr << ": only " << (settings.narrowing == Narrowing{} ? "" : "op, axis, set, ")
                << (settings.formulas.empty() ? "" : "formulas, dtype-of, ")
                << "python, timeout and max-memory";
    }
    std::cerr << '\n';
  }
  return settings;
}

/// What replay and shrink have in common.
std::function<commands::ReplayOptions()> add_stored_cases(CLI::App& app, bool takes_several) {
  const CLI::Option* files = app.add_option("CASE")
                                 ->description("A case file")
                                 ->required()
                                 ->expected(1, takes_several ? -1 : 1)
                                 ->allow_extra_args(takes_several)
                                 ->type_name("");
  const SettingFlags options(app, {"subject", "formulas", "dtype-of", "op", "axis", "set", "allow",
                                   "deterministic", "batch-invariant", "timeout", "max-memory", "python"});
  app.get_option("--subject")->description("What to run it on (default: the subject that it names)");
  add_config(app);
  add_caller(app);
  return [=, &app] {
    // --op may name a formula that only the cases have.
    if (app.count("--op") > 0) commands::define_formulas_of(files->results());
    Settings settings = options.applied_to(configured(app, true));
    settings.narrowing.shapes.clear();
    apply_caller(app, settings);
    if (app.count("--allow") == 0 && settings.allowed != freedom::none) {
      std::cerr << app.get_name() << " ignores its allow; to grant the same freedoms, give --allow "
                << join(names_of(settings.allowed), ",") << '\n';
    }
    return commands::ReplayOptions{files->results(),
                                   app.count("--subject") > 0 ? settings.subjects[0] : "",
                                   app.count("--allow") > 0 ? std::optional(settings.allowed) : std::nullopt,
                                   settings.subject_options,
                                   settings.narrowing,
                                   options.applied_to({}).demanded,
                                   settings.formulas};
  };
}

}  // namespace

void prepare_out(const CLI::App& command) {
  Text name = command.get_name();
  if (name != "check" && name != "merge" && name != "audit") return;
  std::filesystem::path out = Settings{}.out;
  if (Texts given = command.get_option("--out")->results(); !given.empty()) {
    out = given.back();
  } else if (name == "check" && command.count("--caller") > 0) {
    return;
  } else if (const auto file = name == "check" ? settings_file(command) : std::nullopt) {
    out = out_of_settings_file(*file).value_or(out);
  }
  if (out.empty()) return;
  if (name == "check") commands::prepare_check(out);
  if (name == "merge") commands::prepare_merge(command.get_option("DIR")->results(), out);
  if (name == "audit") commands::prepare_audit(out);
}

Action add_check(CLI::App& app) {
  const SettingFlags options(app);
  add_config(app);
  add_caller(app);
  const CLI::Option* cache = app.add_option("--cache")->needs("--caller")->excludes("--out")->group("");
  const CLI::Option* with_flags = app.add_flag("--advise-flags")->needs("--caller")->group("");
  return [=, &app] {
    if (app.count("--caller") > 0 && with_flags->count() == 0) word_advice_with(as_keyword);
    if (app.count("--cases") > 0 && app.count("--time") > 0)
      throw InputError(advise("cases") + " excludes " + advise("time"));
    Settings settings = options.applied_to(configured(app));
    settle_formulas(settings);
    const bool is_under_pytest = apply_caller(app, settings);
    if (settings.subject_options.caller && app.count("--out") == 0) {
      settings.out = cache->as<std::string>();
      settings.is_out_a_cache = true;
    }
    return commands::check(settings, is_under_pytest);
  };
}

Action add_replay(CLI::App& app) {
  const auto stored_cases = add_stored_cases(app, true);
  const CLI::Option* gdb =
      app.add_flag("--gdb")->description("Then start gdb on the subject, ready to make the case's calls");
  const CLI::Option* extra = app.add_option("--gdb-arg")
                                 ->description("An argument for gdb")
                                 ->type_name("ARG")
                                 ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
                                 ->needs("--gdb");
  return [=] {
    commands::ReplayOptions options = stored_cases();
    options.under_gdb = gdb->count() > 0;
    options.gdb_arguments = extra->results();
    return commands::replay(options);
  };
}

Action add_shrink(CLI::App& app) {
  const auto stored_cases = add_stored_cases(app, false);
  const auto out = std::make_shared<std::string>();
  app.add_option("--out", *out, "Where the smaller case goes (default: over CASE)")->type_name("FILE");
  const auto overwrite = std::make_shared<bool>();
  add_overwrite(app, *overwrite);
  return [=] { return commands::shrink(stored_cases(), *out, *overwrite); };
}

Action add_merge(CLI::App& app) {
  const auto folders = std::make_shared<std::vector<std::string>>();
  app.add_option("DIR", *folders, "The --out of each shard")->required()->type_name("");
  const SettingFlags options(app, {"out"});
  return [=] { return commands::merge(*folders, options.applied_to({}).out); };
}

Action add_audit(CLI::App& app) {
  const SettingFlags options(app, {"seed", "cases", "allow", "jobs", "max-cells", "out"});
  app.get_option("--cases")->description("Cases for each law (default: 1000)");
  app.get_option("--allow")->description(
      "Freedoms to grant every kernel; faults that they permit are left out");
  const CLI::Option* only = app.add_option("--only")
                                ->description("Only these, such as 'fault:bmm-*', 'right:*' or 'dodge:*'")
                                ->type_name("GLOB")
                                ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  const CLI::Option* quick =
      app.add_flag("--quick")->description("Stop at the first law that catches a fault, and shrink nothing");
  return [=] { return commands::audit(options.applied_to({}), only->results(), quick->count() > 0); };
}

}  // namespace kernlaw
