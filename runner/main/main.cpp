// The program's entry point: the table of commands, and the exit status of an error.
#include "audit/command.hpp"
#include "core/text.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/main/flags.hpp"
#include "runner/search/out_of_memory.hpp"

namespace kernlaw {
namespace {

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
  if (argc >= 2 && argv[1] == std::string_view("grade")) commands::grade({argv + 2, argv + argc});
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
  app.add_subcommand("grade", "Check solutions to problems in KernelBench's form");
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
  if (!actions.contains(command)) throw InputError(command->get_name() + " must be the first argument");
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
    kernlaw::commands::register_catalogue();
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
