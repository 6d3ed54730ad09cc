#include "runner/cli/options.hpp"

#include "core/advice.hpp"
#include "core/text.hpp"
#include "oracle/freedoms.hpp"
#include "runner/cli/option_values.hpp"
#include "runner/search/narrowing.hpp"

namespace kernlaw {
namespace {

using Text = const std::string&;
using Texts = const std::vector<std::string>&;

Option single(const char* name, const char* value_name, const char* help, void (*set)(Settings&, Text)) {
  return {name, value_name, help, Option::Values::one, [name, set](Settings& settings, Texts texts) {
            if (texts.back().empty()) throw InputError("--" + std::string(name) + " is empty");
            set(settings, texts.back());
          }};
}

Option flag_option(const char* name, const char* help, void (*set)(Settings&, bool)) {
  return {name, "", help, Option::Values::flag, [name, set](Settings& settings, Texts texts) {
            if (texts.back() != "true" && texts.back() != "false")
              throw InputError(std::string(name) + " is true or false, not '" + texts.back() + "'");
            set(settings, texts.back() == "true");
          }};
}

void demand(Settings& settings, Promises promised, bool is_on) {
  settings.demanded = is_on ? settings.demanded | promised : settings.demanded & ~promised;
}

Shard parse_shard(Text text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos) throw InputError("--shard takes I/N, such as 1/4, not '" + text + "'");
  const Index count = parse_count("the N of --shard I/N", text.substr(slash + 1), 1, 100'000);
  return {parse_count("the I of --shard I/N", text.substr(0, slash), 1, count), count};
}

}  // namespace

const std::vector<Option>& check_options() {
  using enum Option::Values;
  static const std::vector<Option> options{
      single("subject", "S",
             "FILE.py, FILE.so, a library such as torch or jax, cmd:COMMAND or fault:NAME (default: oracle "
             "and impl)",
             [](Settings& s, Text name) { s.subjects = {name}; }),
      // Before the options that may name its operations.
      {"formulas", "FILE.kl", "More operations, each stated as a formula", several,
       [](Settings& s, Texts files) {
         s.formulas.files = files;
         load_formula_files(files);
       }},
      {"op", "NAME[=FUNCTION]",
       "Check only these operations' laws, and require them; all for every one offered. FUNCTION is a Python "
       "subject's",
       commas,
       [](Settings& s, Texts texts) {
         s.narrowing.operations = texts;
         named_operations(s.narrowing);
         s.subject_options.functions = named_functions(s.narrowing);
       }},
      {"axis", "AXIS=RANGE", "The extents that the kernel takes: n=128, n=16..4096/16, or by place -1=128",
       commas, [](Settings& s, Texts texts) { s.narrowing.axes = texts; }},
      {"set", "ARGUMENT=VALUE", "Fix an argument that is no tensor: eps=1e-5, axis=-1", several,
       [](Settings& s, Texts texts) { s.narrowing.values = texts; }},
      {"shape", "AXIS=N,...", "Also try these extents, with many values and layouts; axes left out are drawn",
       several,
       [](Settings& s, Texts texts) {
         s.narrowing.shapes = texts;
         s.shapes = shapes_of(s.narrowing);
       }},
      single("max-shapes", "N",
             "At most N shapes and layouts an operation, for kernels that compile for each",
             [](Settings& s, Text text) {
               s.max_shapes = parse_count(advise("max-shapes"), text, 1, 1'000'000);
             }),
      {"dtype", "T,...", "Types to check in, such as bfloat16 (default: the subject's own, or float32)",
       commas,
       [](Settings& s, Texts names) {
         std::vector<Element>& elements = s.subject_options.elements;
         elements.clear();
         for (Text name : names) {
           if (std::ranges::count(elements, float_dtype_named(name)) == 0)
             elements.push_back(float_dtype_named(name));
         }
       }},
      {"dtype-of", "TENSOR=T", "Give one tensor of a formula a type of its own: out=float32", commas,
       [](Settings& s, Texts texts) { s.formulas.tensor_types = texts; }},
      {"law", "GLOB", "Check only these laws", several, [](Settings& s, Texts globs) { s.laws = globs; }},
      {"skip", "GLOB", "Leave these laws out", several, [](Settings& s, Texts globs) { s.skip = globs; }},
      {"allow", "F,...",
       "Freedoms to grant: " + join(names_of(all_freedoms), ", ") +
           "; common for the first six, gpu for a GPU's usual ones, or none",
       commas, [](Settings& s, Texts names) { s.allowed = freedoms_named(names); }},
      flag_option("deterministic", "No freedom excuses other bits on a second call",
                  [](Settings& s, bool is_on) { demand(s, promise::deterministic, is_on); }),
      flag_option("batch-invariant", "No freedom excuses other bits in a row alone than in its batch",
                  [](Settings& s, bool is_on) { demand(s, promise::batch_invariant, is_on); }),
      single("seed", "N", "A number, or random (default: 1)",
             [](Settings& s, Text text) { s.seed = parse_seed(text); }),
      single("cases", "N", "Cases for each law (default: 1000, and 10000 on impl)",
             [](Settings& s, Text text) {
               s.cases = parse_count(advise("cases"), text, 1, Index{1} << 40);
               s.time.reset();
             }),
      single("time", "60s", "Search for this long instead",
             [](Settings& s, Text text) {
               s.time = parse_duration(advise("time"), text);
               s.cases.reset();
             }),
      flag_option("exhaustive",
                  "Also enumerate all small cases, and on impl all rates and all pairs of 16-bit values",
                  [](Settings& s, bool is_on) { s.exhaustive = is_on; }),
      flag_option("fail-fast", "Stop at the first failure, and show it as it was found",
                  [](Settings& s, bool is_on) {
                    s.until = is_on ? Settings::Until::any_failure : Settings::Until::last_case;
                  }),
      flag_option("fence",
                  "Put operands against unmapped pages, to show stray reads (default; --fence=false)",
                  [](Settings& s, bool is_on) { s.subject_options.fence = is_on; }),
      single("jobs", "N", "Cases to run at once (default: one for each core, or 1 on a device)",
             [](Settings& s, Text text) { s.jobs = parse_count(advise("jobs"), text, 1, 1024); }),
      single("shard", "I/N", "Run part I of N, for kernlaw merge",
             [](Settings& s, Text text) { s.shard = parse_shard(text); }),
      single("max-cells", "N",
             "The largest tensor to try (default: 2^28). Past 2^31, one that large is tried",
             [](Settings& s, Text text) {
               s.max_cells = parse_count(advise("max-cells"), text, 1, cell_limit);
             }),
      {"require", "OP,...", "Fail if one of these operations goes unchecked", commas,
       [](Settings& s, Texts names) {
         s.required.clear();
         for (Text name : names) s.required.push_back(&operation_named(name));
       }},
      single("known", "DIR", "A folder of case files that are accepted failures",
             [](Settings& s, Text folder) { s.known = folder; }),
      single("timeout", "10s", "How long one call of an outside subject may take",
             [](Settings& s, Text text) {
               s.subject_options.timeout = parse_duration(advise("timeout"), text);
             }),
      single("max-memory", "4G", "How much memory an outside subject may use",
             [](Settings& s, Text text) {
               s.subject_options.max_memory = parse_bytes(advise("max-memory"), text);
             }),
      single("python", "EXE", "The interpreter for a Python subject",
             [](Settings& s, Text path) { s.subject_options.python = path; }),
      single("out", "DIR", "Where the report goes (default: kernlaw-out)",
             [](Settings& s, Text folder) { s.out = folder; }),
  };
  return options;
}

}  // namespace kernlaw
