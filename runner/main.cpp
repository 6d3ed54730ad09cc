// The command line.
#include <CLI/CLI.hpp>

#include "core/text.hpp"
#include "oracle/freedoms.hpp"
#include "runner/commands/commands.hpp"
#include "runner/option_values.hpp"

namespace kernlaw {
namespace {

using Text = const std::string&;
using Texts = const std::vector<std::string>&;
/// What to do once the arguments have been read.
using Action = std::function<int()>;

CLI::Option* option(CLI::App& app, Text name, Text value, Text help, const std::function<void(Text)>& set) {
  return app.add_option_function<std::string>(name, set, help)->type_name(value);
}

CLI::Option* repeated(CLI::App& app, Text name, Text value, Text help,
                      const std::function<void(Texts)>& set) {
  return app.add_option_function<std::vector<std::string>>(name, set, help)
      ->type_name(value)
      ->allow_extra_args(false);
}

void add_allow(CLI::App& app, Freedoms& allowed) {
  repeated(app, "--allow", "F,...",
           "Freedoms to grant: " + join(names_of(all_freedoms), ", ") + ", or common for the first six",
           [&](Texts names) { allowed = freedoms_named(names); })
      ->delimiter(',');
}

void add_subject_options(CLI::App& app, SubjectOptions& options) {
  option(app, "--timeout", "10s", "How long one call of an outside subject may take",
         [&](Text text) { options.timeout = parse_duration("--timeout", text); });
  app.add_option("--max-memory", options.max_memory)
      ->description("How much memory an outside subject may use (default: 4G)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(Index{1} << 20U, Index{1} << 50U).description(""))
      ->type_name("SIZE");
  option(app, "--python", "EXE", "The interpreter for a Python subject",
         [&](Text path) { options.python = path; });
}

Action add_check(CLI::App& app) {
  const auto settings = std::make_shared<Settings>();
  Settings& s = *settings;
  option(app, "--subject", "S",
         "FILE.py, FILE.so, numpy, torch, cmd:COMMAND or fault:NAME (default: oracle and impl)",
         [&](Text name) { s.subjects = {name}; });
  repeated(app, "--law", "GLOB", "Check only these laws", [&](Texts globs) { s.laws = globs; });
  repeated(app, "--skip", "GLOB", "Leave these laws out", [&](Texts globs) { s.skip = globs; });
  add_allow(app, s.allowed);
  option(app, "--seed", "N", "A number, or random (default: 1)",
         [&](Text text) { s.seed = parse_seed(text); });
  option(app, "--cases", "N", "Cases for each law (default: 1000, and 10000 on impl)",
         [&](Text text) { s.cases = parse_count("--cases", text, 1, Index{1} << 40); });
  option(app, "--jobs", "N", "Cases to run at once (default: one for each core)",
         [&](Text text) { s.jobs = parse_count("--jobs", text, 1, 1024); });
  option(app, "--max-cells", "N", "The largest tensor to try",
         [&](Text text) { s.max_cells = parse_count("--max-cells", text, 1, max_cells); });
  repeated(app, "--require", "OP,...", "Fail if one of these operations goes unchecked", [&](Texts names) {
    for (Text name : names) s.required.push_back(&operation_named(name));
  })->delimiter(',');
  add_subject_options(app, s.subject_options);
  option(app, "--out", "DIR", "Where the report goes (default: kernlaw-out)",
         [&](Text folder) { s.out = folder; });
  return [settings] { return commands::check(*settings); };
}

Action add_replay(CLI::App& app) {
  const auto options = std::make_shared<commands::ReplayOptions>();
  app.add_option("CASE", options->files, "Case files")->required()->type_name("");
  app.add_option("--subject", options->subject, "What to run them on (default: the subject that each names)")
      ->type_name("S");
  add_allow(app, options->allowed);
  add_subject_options(app, options->subject_options);
  return [options] { return commands::replay(*options); };
}

Action add_laws(CLI::App& app) {
  CLI::Option* json = app.add_flag("--json")->description("As JSON");
  CLI::Option* markdown =
      app.add_flag("--markdown")->description("As the reference page of the docs")->excludes(json);
  const auto files = std::make_shared<std::vector<std::string>>();
  app.add_option("--against", *files, "Fail if a law declared in these documents has no property")
      ->type_name("FILE")
      ->excludes(markdown);
  return [=] {
    if (!files->empty()) return commands::laws_against(*files, json->count() > 0);
    return commands::list_laws(json->count() > 0       ? commands::Listing::json
                               : markdown->count() > 0 ? commands::Listing::markdown
                                                       : commands::Listing::text);
  };
}

Action add_init(CLI::App& app) {
  const auto language = std::make_shared<std::string>();
  const auto folder = std::make_shared<std::string>();
  app.add_option("LANGUAGE", *language, "c or python")->required()->type_name("");
  app.add_option("DIR", *folder, "Where to write it (default: here)")->type_name("");
  return [=] { return commands::init(*language, *folder); };
}

/// CLI11 would report an unknown argument without a suggestion, so it leaves them over for this.
void reject_leftovers(const CLI::App& app) {
  for (Text argument : app.remaining()) {
    if (argument == "--") continue;
    std::vector<std::string> known;
    if (argument.starts_with('-')) {
      for (const CLI::Option* flag : app.get_options()) {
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
  if (argc == 3 && argv[1] == std::string_view("host")) return commands::host(argv[2]);
  CLI::App app("kernlaw checks float32 tensor kernels against the laws of a formal specification.",
               "kernlaw");
  app.set_version_flag("--version", "kernlaw " KERNLAW_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  app.footer("Exit status: 0 conforms, 1 does not, 2 the check could not be made.");
  std::map<const CLI::App*, Action> actions;
  const auto add = [&](Text name, Text help, Action (*define)(CLI::App&), Text examples) {
    CLI::App* command = app.add_subcommand(name, help)->footer("Examples:\n" + examples);
    actions[command] = define(*command);
  };
  add("check", "Run the laws against a subject", add_check,
      "  kernlaw check\n  kernlaw check --subject fault:sgd-tail-skipped --law 'sgd_*'");
  add("replay", "Run stored cases again", add_replay,
      "  kernlaw replay kernlaw-out/cases/*/*.json --subject impl");
  add("init", "Write a working subject to start from", add_init,
      "  kernlaw init python\n  kernlaw init c my-kernels");
  add("laws", "List the laws, or hold them against source documents", add_laws,
      "  kernlaw laws --json\n  kernlaw laws --against sgd_LAWS.bend slice_LAWS.bend");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  }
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
  try {
    return kernlaw::run(argc, argv);
  } catch (const std::runtime_error& error) {
    std::fflush(stdout);
    std::cerr << "kernlaw: " << error.what() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "kernlaw: a fault of kernlaw's own, so there is no verdict: " << error.what() << '\n';
  }
  return 2;
}
