// The command line.
#include <CLI/CLI.hpp>

#include "audit/command.hpp"
#include "core/advice.hpp"
#include "core/dtype.hpp"
#include "core/text.hpp"
#include "oracle/freedoms.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/cli/options.hpp"
#include "runner/search/narrowing.hpp"
#include "runner/search/out_of_memory.hpp"
#include "subjects/python/caller.hpp"

namespace kernlaw {
namespace {

using Text = const std::string&;
using Texts = const std::vector<std::string>&;
/// What to do once the arguments have been read.
using Action = std::function<int()>;

/// Flags for the options of `check`, some of which other commands take too. Their values are applied after
/// the settings file's.
class SettingFlags {
 public:
  /// All of them if no names are given.
  explicit SettingFlags(CLI::App& app, Texts names = {}) {
    for (const Option& option : check_options()) {
      if (!names.empty() && std::ranges::count(names, option.name) == 0) continue;
      const bool takes_value = option.values != Option::Values::flag;
      CLI::Option* flag = takes_value ? app.add_option("--" + option.name)->type_name(option.value_name)
                                      : app.add_flag("--" + option.name);
      flag->description(option.help);
      if (option.values != Option::Values::one) flag->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      if (option.values == Option::Values::commas) flag->delimiter(',');
      flags_.emplace_back(&option, flag);
    }
  }

  Settings applied_to(Settings settings) const {
    for (const auto& [option, flag] : flags_) {
      if (flag->count() > 0) option->apply(settings, flag->results());
    }
    return settings;
  }

 private:
  std::vector<std::pair<const Option*, const CLI::Option*>> flags_;
};

void add_config(CLI::App& app) {
  app.add_option("--config")
      ->description("A settings file, or none (default: kernlaw.toml, if there is one)")
      ->type_name("FILE");
}

/// Only the Python package gives this, so it is in no help.
void add_caller(CLI::App& app) { app.add_option("--caller")->group(""); }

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

const CLI::Option* add_overwrite(CLI::App& app) {
  return app.add_flag("--overwrite,--force")
      ->description("Replace files at --out even if they have been edited");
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

/// Sets aside the report that the command is to replace. Its arguments may be ones that did not parse.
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
  return [=, &app] {
    if (app.count("--caller") > 0) word_advice_with(as_keyword);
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
  const CLI::Option* overwrite = add_overwrite(app);
  return [=] { return commands::shrink(stored_cases(), *out, overwrite->as<bool>()); };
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

/// The command, once the files of --formulas are loaded.
Action with_formulas(CLI::App& app, const Action& action) {
  const SettingFlags options(app, {"formulas"});
  return [=] {
    options.applied_to({});
    return action();
  };
}

Action add_laws(CLI::App& app) {
  CLI::Option* json = app.add_flag("--json")->description("As JSON");
  CLI::Option* markdown =
      app.add_flag("--markdown")->description("As the reference page of the docs")->excludes(json);
  const auto files = std::make_shared<std::vector<std::string>>();
  app.add_option("--against", *files, "Fail if a law declared in these documents has no property")
      ->type_name("FILE")
      ->excludes(markdown);
  return with_formulas(app, [=] {
    if (!files->empty()) return commands::laws_against(*files, json->count() > 0);
    return commands::list_laws(json->count() > 0       ? commands::Listing::json
                               : markdown->count() > 0 ? commands::Listing::markdown
                                                       : commands::Listing::text);
  });
}

Action add_init(CLI::App& app) {
  const auto language = std::make_shared<std::string>();
  const auto folder = std::make_shared<std::string>();
  app.add_option("LANGUAGE", *language, "c or python")->required()->type_name("");
  app.add_option("DIR", *folder, "Where to write it (default: here)")->type_name("");
  const CLI::Option* operations = app.add_option("--op")
                                      ->description("Start a kernel for each of these operations instead")
                                      ->type_name("NAME,...")
                                      ->delimiter(',')
                                      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return with_formulas(app, [=, &app] {
    return commands::init(*language, *folder, operations->results(), app.get_option("--formulas")->results());
  });
}

Action add_ops(CLI::App& app) {
  const CLI::Option* name = app.add_option("NAME")->description("An operation")->type_name("");
  return with_formulas(app, [=] {
    return commands::ops(name->count() > 0 ? std::optional(name->results()[0]) : std::nullopt);
  });
}

/// Gives what defines the formulas, once the arguments have been read.
std::function<void()> add_call(CLI::App& app, commands::CallOptions& call) {
  app.add_option("OP", call.operation, "An operation")->required()->type_name("");
  app.add_option("ARGUMENT", call.arguments)
      ->description(
          "NAME=VALUE, with a .npy file, FILE.safetensors[:NAME], a JSON list, a decimal, bits in hex or a "
          "fraction")
      ->type_name("");
  const auto set_dtype = [&call](Text name) {
    if (name.find(',') != std::string::npos)
      throw InputError("a call has one type, so --dtype takes only one");
    call.dtype = float_dtype_named(name);
  };
  app.add_option_function<std::string>("--dtype", set_dtype)
      ->description(join(names_of(float_dtypes()), ", ") + " (default: the type of the files, or float32)")
      ->type_name("T");
  const SettingFlags options(app, {"formulas", "dtype-of"});
  return [options, &call] {
    const FormulaChoices formulas = options.applied_to({}).formulas;
    set_tensor_types(formulas.tensor_types, {&operation_named(call.operation)});
  };
}

Action add_eval(CLI::App& app) {
  const auto options = std::make_shared<commands::EvalOptions>();
  const auto define_formulas = add_call(app, *options);
  app.add_flag("--json", options->as_json, "As JSON");
  app.add_option("--out", options->out, "Save the results there as .npy files")->type_name("DIR");
  const CLI::Option* overwrite = add_overwrite(app);
  return [=] {
    options->overwrite = overwrite->as<bool>();
    define_formulas();
    return commands::eval(*options);
  };
}

Action add_verify(CLI::App& app) {
  const auto options = std::make_shared<commands::VerifyOptions>();
  const auto define_formulas = add_call(app, *options);
  app.add_option("--result", options->results, "What the kernel gave; once for each result or updated tensor")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->required();
  app.add_flag("--worst-case", options->worst_case, "Accept whatever the worst order of a sum could give");
  const SettingFlags allow(app, {"allow"});
  return [=] {
    options->allowed = allow.applied_to({}).allowed;
    define_formulas();
    return commands::verify(*options);
  };
}

Action add_export(CLI::App& app) {
  const auto options = std::make_shared<commands::ExportOptions>();
  app.add_option("CASE", options->file, "A case file")->required()->type_name("");
  app.add_option("--as", options->form, "A program, or arrays")->required()->type_name("c|python|npy");
  app.add_option("--out", options->out, "The file (default: standard output), or for npy the folder")
      ->type_name("PATH");
  const CLI::Option* overwrite = add_overwrite(app);
  return [=] {
    options->overwrite = overwrite->as<bool>();
    return commands::export_case(*options);
  };
}

/// CLI11 would report an unknown argument without a suggestion, so it leaves them over for this.
void reject_leftovers(const CLI::App& app) {
  for (Text argument : app.remaining()) {
    if (argument == "--") continue;
    std::vector<std::string> known;
    if (argument.starts_with('-')) {
      for (const CLI::Option* flag : app.get_options()) {
        if (flag->get_group().empty()) continue;
        for (Text name : flag->get_lnames()) known.push_back("--" + name);
      }
      throw InputError(unknown_name("flag", argument.substr(0, argument.find('=')), known));
    }
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    throw InputError(unknown_name(known.empty() ? "argument" : "command", argument, known));
  }
}

int run(int argc, char** argv) {
  // Only kernlaw itself runs this command, once for each restart of a subject, so it skips the parser.
  if (argc >= 3 && argv[1] == std::string_view("host"))
    return commands::host(argv[2], {argv + 3, argv + argc});
  if (argc == 2 && argv[1] == std::string_view("answer-package")) return commands::answer_package();
  CLI::App app("kernlaw checks tensor kernels against the laws of a formal specification.", "kernlaw");
  app.set_version_flag("--version", "kernlaw " KERNLAW_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  app.footer("Exit status: 0 conforms, 1 does not, 2 the check could not be made.");
  std::map<const CLI::App*, Action> actions;
  const auto add = [&](Text name, Text help, Action (*define)(CLI::App&), Text examples) {
    CLI::App* command = app.add_subcommand(name, help)->footer("Examples:\n" + examples);
    actions[command] = define(*command);
  };
  add("check", "Run the laws against a subject", add_check,
      "  kernlaw check --subject kernels.py\n  kernlaw check --subject ./kernels.so --law 'bmm*' --allow "
      "fma,reorder\n"
      "  kernlaw check --subject kernels.py --op bmm=my_gemm --axis k=16..4096/16 --shape n=257,m=129\n"
      "  kernlaw check --subject kernels.py --dtype bfloat16,float16 --allow gpu\n"
      "  kernlaw check --subject kernels.py --formulas mine.kl --op my_norm --dtype bfloat16\n"
      "  kernlaw check --subject torch --allow common --time 5m --seed random");
  add("replay", "Run stored cases again", add_replay,
      "  kernlaw replay kernlaw-out/cases/*/*.json --subject impl");
  add("init", "Write a working subject to start from", add_init,
      "  kernlaw init python\n  kernlaw init c my-kernels --op bmm");
  add("ops", "List the operations, or show one's signature or formula, its axes and its laws", add_ops,
      "  kernlaw ops\n  kernlaw ops softmax");
  add("shrink", "Make a stored failure smaller", add_shrink,
      "  kernlaw shrink case.json --subject kernels.py --out small.json");
  add("merge", "Make one report from shards", add_merge, "  kernlaw merge shard-1 shard-2 --out kernlaw-out");
  add("audit", "Measure what the laws catch", add_audit,
      "  kernlaw audit\n  kernlaw audit --only 'fault:bmm-*' --seed 7");
  add("export", "Write a stored case as a reproducer that needs no kernlaw", add_export,
      "  kernlaw export add_cells.json --as python --out reproduce.py\n"
      "  kernlaw export add_cells.json --as npy --out arrays");
  add("eval", "Give the oracle's answer to one call", add_eval,
      "  kernlaw eval add a=0.1 b='[0.2, nan]'\n"
      "  kernlaw eval sum_all x='[256, 1, 1]' --dtype bfloat16\n"
      "  kernlaw eval adam_scalars lr=0.001 beta1=9/10 beta2=0.999 eps=1e-8 t=1000");
  add("verify", "Judge a kernel's dumped result", add_verify,
      "  kernlaw verify bmm x=x.npy y=y.npy --result out.npy --allow fma,reorder\n"
      "  kernlaw verify bmm x=in.safetensors:q y=in.safetensors:k --result out.safetensors --allow gpu\n"
      "  kernlaw verify add a=a.npy b=b.npy --result out.npy --dtype bfloat16");
  add("laws", "List the laws, or hold them against source documents", add_laws,
      "  kernlaw laws --json\n  kernlaw laws --against sgd_LAWS.bend slice_LAWS.bend");
  const auto prepare = [&] {
    for (const CLI::App* command : app.get_subcommands()) prepare_out(*command);
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError&) {
    prepare();
    throw;
  }
  prepare();
  reject_leftovers(app);
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return 2;
  }
  const CLI::App* command = app.get_subcommands().front();
  reject_leftovers(*command);
  const int status = actions.at(command)();
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw InputError("cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace kernlaw

int main(int argc, char** argv) {
  kernlaw::survive_failed_allocations();
  try {
    kernlaw::commands::register_faults();
    return kernlaw::run(argc, argv);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    if (kernlaw::is_out_of_memory(error)) {
      kernlaw::say_out_of_memory();
    } else if (dynamic_cast<const std::runtime_error*>(&error) != nullptr) {
      std::cerr << "kernlaw: " << error.what() << '\n';
    } else {
      std::cerr << "kernlaw: a fault of kernlaw's own, so there is no verdict: " << error.what() << '\n';
    }
  }
  return 2;
}
