#include "sim/tool/launch/clients.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sim/run/libraries.h"

namespace fisim::launch {
namespace {

struct ClientFile {
  std::string_view name;
  std::string_view text;
};

constexpr ClientFile kClientFiles[] = {
#include "sim/tool/launch/clients.inc"
};

std::vector<std::string> Strings(toml::node_view<const toml::node> list) {
  std::vector<std::string> strings;
  if (!list) return strings;
  for (const toml::node& each : *list.as_array())
    strings.push_back(each.as_string()->get());
  return strings;
}

}  // namespace

ClientDefaults::ClientDefaults(Settings& settings) {
  settings.known.clear();
  settings.known_limits.clear();
  if (!settings.client_defaults) return;
  for (const ClientFile& file : kClientFiles) {
    const toml::table client = toml::parse(file.text, file.name);
    Applied& applied = clients_.emplace_back(
        Applied{client["name"].as_string()->get(), Strings(client["libraries"]),
                /*variables=*/{}, Strings(client["known"])});
    for (const auto& [key, node] : *client["variables"].as_table()) {
      const std::string name(key.str());
      const std::string& value = node.as_string()->get();
      if (getenv(name.c_str()) != nullptr) continue;
      setenv(name.c_str(), value.c_str(), /*replace=*/0);
      applied.variables.push_back(absl::StrCat(name, "=", value));
    }
    for (const std::string& library : applied.libraries) {
      for (const std::string& rule : applied.rules)
        absl::StrAppend(&settings.known, rule, "@", library, ",");
      for (const std::string& field : Strings(client["limits"]))
        absl::StrAppend(&settings.known_limits, library, ":", field, ";");
    }
  }
}

std::string ClientDefaults::Describe(const run::Journals& journals) const {
  std::vector<std::string> parts;
  for (const Applied& client : clients_) {
    std::vector<std::string> what;
    if (!client.variables.empty())
      what.push_back("set " + absl::StrJoin(client.variables, " "));
    if (!client.rules.empty())
      what.push_back("suppressed " + absl::StrJoin(client.rules, ", "));
    if (!what.empty() &&
        std::ranges::any_of(client.libraries, [&](const std::string& library) {
          return run::Has(journals.libraries, library);
        })) {
      parts.push_back(absl::StrCat("for ", client.name, ", ",
                                   absl::StrJoin(what, " and ")));
    }
  }
  if (parts.empty()) return "";
  return absl::StrCat("fi_sim: ", absl::StrJoin(parts, "; "),
                      " (--no-client-defaults turns this off)\n");
}

std::string ClientWithOwnLauncher(const run::Journals& journals) {
  for (const ClientFile& file : kClientFiles) {
    const toml::table client = toml::parse(file.text, file.name);
    if (!client["needs_own_launcher"].value_or(false)) continue;
    for (const std::string& library : Strings(client["libraries"])) {
      if (run::Has(journals.libraries, library))
        return client["name"].as_string()->get();
    }
  }
  return "";
}

}  // namespace fisim::launch
