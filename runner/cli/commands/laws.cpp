#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "core/text.hpp"
#include "laws/engine/property.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/formats/files.hpp"
#include "runner/formats/json.hpp"
#include "runner/formats/law_declarations.hpp"

namespace kernlaw::commands {
namespace {

constexpr std::string_view every_law =
    "For every law, rank is at most 8, and a tensor's extents and indices are below 2^32.\n";

std::string_view origin_of(const Law& law) { return law.source.stated ? "stated" : "derived"; }

/// Each route, as the operations that it needs.
std::vector<std::string> routes_of(const Law& law) {
  std::vector<std::string> routes;
  for (const Route& route : law.routes) {
    std::vector<std::string> names;
    for (const Operation* operation : route.uses) names.emplace_back(operation->name);
    if (!names.empty()) routes.push_back(join(names, " + "));
  }
  return routes;
}

Json law_json(const Law& law) {
  Json classes = Json::array();
  for (gen::Traits rest = law.traits; rest != 0; rest &= rest - 1)
    classes.push_back(class_name(law, std::countr_zero(rest)));
  for (const InputClass& own : law.needs) classes.push_back(own.name);
  return {{"name", law.name},
          {"document", law.source.document},
          {"definition", law.source.definition},
          {"origin", origin_of(law)},
          {"says", law.says},
          {"restriction", law.restriction},
          {"through", routes_of(law)},
          {"classes", classes}};
}

void print_markdown() {
  fmt::print(
      "# The laws\n\n"
      "This page is the output of `kernlaw laws --markdown`. A law is *stated* in its document, or *derived* "
      "by\n"
      "us from the definition named. It is checked through each listed group of operations that a subject "
      "offers.\n"
      "Each heading names one of the specification's documents, which are not part of this repository.\n");
  fmt::print("{}", every_law);
  const auto cell = [](std::string text) {
    for (const std::string special : {"*", "|", "<", "_"}) boost::replace_all(text, special, "\\" + special);
    return text;
  };
  std::string_view document;
  for (const Law& law : all_laws()) {
    if (law.source.document != std::exchange(document, law.source.document)) {
      fmt::print("\n## `{}`\n\n| Law | Origin | Statement | Through |\n|---|---|---|---|\n", document);
    }
    fmt::print("| `{}` | {}: `{}` | {}{} | {} |\n", law.name, origin_of(law), law.source.definition,
               cell(law.says), law.restriction.empty() ? "" : " *" + cell(law.restriction) + "*",
               cell(join(routes_of(law), ", ")));
  }
}

}  // namespace

int list_laws(Listing listing) {
  if (listing == Listing::markdown) {
    print_markdown();
    return 0;
  }
  Json laws = Json::array();
  for (const Law& law : all_laws()) {
    laws.push_back(law_json(law));
    if (listing == Listing::json) continue;
    fmt::print("{}  [{} {}: {}]\n    {}\n", law.name, law.source.stated ? "stated in" : "derived by us from",
               law.source.document, law.source.definition, law.says);
    if (!law.restriction.empty()) fmt::print("    Restriction: {}\n", law.restriction);
  }
  fmt::print("{}", listing == Listing::json ? dump_json({{"format", 1}, {"laws", laws}})
                                            : "\n" + std::string(every_law));
  return 0;
}

int laws_against(const std::vector<std::string>& files, bool as_json) {
  std::vector<std::string> found;
  std::vector<std::string> missing;
  for (const std::string& file : files) {
    const std::vector<std::string> declared = declared_laws(read_file(file));
    if (declared.empty() && !as_json) fmt::print("{} declares no law\n", file);
    for (const std::string& name : declared) {
      const bool has_property = std::ranges::count(all_laws(), name, &Law::name) > 0;
      std::vector<std::string>& list = has_property ? found : missing;
      if (std::ranges::count(list, name) == 0) list.push_back(name);
      if (!has_property && !as_json) fmt::print("no property for {}, declared in {}\n", name, file);
    }
  }
  if (found.empty() && missing.empty())
    throw InputError("found no `law NAME:` declaration in " + join(files, ", "));
  if (as_json) {
    fmt::print("{}", dump_json({{"format", 1}, {"found", found}, {"missing", missing}}));
  } else {
    fmt::print("{} of {} declared laws have a property\n", found.size(), found.size() + missing.size());
  }
  return missing.empty() ? 0 : 1;
}

}  // namespace kernlaw::commands
