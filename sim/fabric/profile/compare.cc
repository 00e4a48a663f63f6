#include "sim/fabric/profile/compare.h"

#include <algorithm>
#include <functional>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sim/fabric/profile/fields.h"
#include "sim/util/text.h"

namespace fisim::profile {
namespace {

// A label, and then a cell for each profile.
using util::Row;

bool Differs(const Row& row) {
  return std::adjacent_find(row.begin() + 1, row.end(), std::not_equal_to()) !=
         row.end();
}

std::vector<Row> RowsOfLists(absl::string_view name,
                             const std::vector<Value>& lists) {
  std::vector<Row> rows;
  for (const Value& list : lists) {
    for (const std::string& word : std::get<Words>(list)) {
      Row row = {absl::StrCat(name, ": ", word)};
      for (const Value& other : lists) {
        row.push_back(
            absl::c_linear_search(std::get<Words>(other), word) ? "yes" : "-");
      }
      if (Differs(row) && !absl::c_linear_search(rows, row))
        rows.push_back(row);
    }
  }
  return rows;
}

std::vector<Row> RowsOf(const Field& field, std::span<const Profile> profiles) {
  std::vector<Value> values;
  Row whole = {std::string(field.name)};
  for (const Profile& profile : profiles) {
    const std::string text = ToText(values.emplace_back(field.get(profile)));
    whole.push_back(text.empty() ? "-" : text);
  }
  if (!Differs(whole)) return {};
  if (std::holds_alternative<Words>(values[0])) {
    // Lists that differ only in their order are shown whole.
    std::vector<Row> rows = RowsOfLists(field.name, values);
    if (!rows.empty()) return rows;
  }
  return {whole};
}

}  // namespace

std::string Compare(std::span<const Profile> profiles) {
  std::vector<Row> rows = {{"field"}};
  for (const Profile& profile : profiles) rows[0].push_back(profile.name);
  for (const Field& field : Fields()) {
    if (field.name == "name" || field.name == "summary") continue;
    for (const Row& row : RowsOf(field, profiles)) rows.push_back(row);
  }
  if (rows.size() == 1) return "The profiles are the same.\n";
  return util::FormatTable(rows);
}

}  // namespace fisim::profile
