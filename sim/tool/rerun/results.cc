#include "sim/tool/rerun/results.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sim/util/file.h"

namespace fisim::rerun {
namespace {

namespace fs = std::filesystem;

using Results = absl::StatusOr<std::vector<CaseResult>>;

constexpr size_t kMaxBytes = size_t{256} << 20;

constexpr std::pair<const char*, std::string CaseResult::*> kProperties[] = {
    {"fisim_program", &CaseResult::program},
    {"fisim_faults", &CaseResult::faults},
    {"fisim_not_applied", &CaseResult::not_applied},
    {"fisim_unusable", &CaseResult::unusable}};

absl::Status NotResults(absl::string_view why) {
  return absl::InvalidArgumentError(
      absl::StrCat("this is not a result file of GoogleTest or Bazel: ", why));
}

// A program that dies writes no results, and Bazel keeps its output instead.
// Every case that started and did not pass has failed.
void AddFromOutput(absl::string_view output, absl::string_view error,
                   std::vector<CaseResult>& results) {
  bool running = false;
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    if (absl::ConsumePrefix(&line, "[ RUN      ] ")) {
      results.push_back({.name = std::string(absl::StripAsciiWhitespace(line)),
                         .status = CaseResult::kFailed});
      running = true;
    } else if (!running) {
      continue;
    } else if (absl::StrContains(line, "[       OK ] ") ||
               absl::StrContains(line, "[  SKIPPED ] ")) {
      results.pop_back();
      running = false;
    } else if (absl::StrContains(line, "[  FAILED  ] ")) {
      running = false;
    } else {
      absl::StrAppend(&results.back().text, line, "\n");
    }
  }
  if (running) results.back().text.insert(0, absl::StrCat(error, "\n"));
}

CaseResult FromXml(pugi::xml_node test) {
  CaseResult result{.name = absl::StrCat(test.attribute("classname").value(),
                                         ".", test.attribute("name").value())};
  for (const pugi::xml_node child : test.children()) {
    const absl::string_view kind = child.name();
    if (kind == "failure" || kind == "error") {
      result.status = CaseResult::kFailed;
    } else if (kind != "skipped") {
      continue;
    } else if (result.status == CaseResult::kPassed) {
      result.status = CaseResult::kSkipped;
    }
    absl::StrAppend(&result.text,
                    child.text().as_string(child.attribute("message").value()),
                    "\n");
  }
  for (const auto& [name, field] : kProperties) {
    result.*field = test.child("properties")
                        .find_child_by_attribute("name", name)
                        .attribute("value")
                        .value();
  }
  return result;
}

Results ParseXml(absl::string_view text) {
  pugi::xml_document document;
  const auto parsed = document.load_buffer(text.data(), text.size());
  if (!parsed) {
    return NotResults(
        absl::StrCat(parsed.description(), " at byte ", parsed.offset));
  }
  if (!absl::StartsWith(document.document_element().name(), "testsuite")) {
    return NotResults("it has no <testsuites>");
  }
  std::vector<CaseResult> results;
  for (const pugi::xpath_node& found : document.select_nodes("//testcase")) {
    const pugi::xml_node test = found.node();
    const pugi::xml_node error = test.child("error");
    if (!test.attribute("classname").empty()) {
      results.push_back(FromXml(test));
    } else if (!error.empty()) {
      std::string output;
      for (const auto part : test.parent().child("system-out").children()) {
        output += part.value();
      }
      AddFromOutput(output, error.attribute("message").value(), results);
    }
  }
  return results;
}

Results ParseJson(absl::string_view text) try {
  using nlohmann::json;
  std::vector<CaseResult> results;
  const json document = json::parse(text.begin(), text.end());
  for (const json& suite : document.at("testsuites")) {
    for (const json& test : suite.at("testsuite")) {
      CaseResult& result = results.emplace_back();
      result.name = suite.value("name", "") + "." + test.value("name", "");
      if (test.value("result", "") == "SKIPPED") {
        result.status = CaseResult::kSkipped;
      }
      for (const json& failure : test.value("failures", json::array())) {
        result.status = CaseResult::kFailed;
        absl::StrAppend(&result.text, failure.value("failure", ""), "\n");
      }
      for (const auto& [name, field] : kProperties) {
        result.*field = test.value(name, "");
      }
    }
  }
  return results;
} catch (const nlohmann::json::exception& error) {
  return NotResults(error.what());
}

// testlogs/PACKAGE/NAME/[shard_1_of_2/]test.xml is of bin/PACKAGE/NAME.
std::string ProgramOfBazelResults(const fs::path& file) {
  std::error_code unused;
  fs::path directory = fs::canonical(file, unused).parent_path();
  const std::string last = directory.filename();
  if (absl::StrContains(last, "_of_") &&
      (last.starts_with("shard_") || last.starts_with("run_"))) {
    directory = directory.parent_path();
  }
  std::string program = directory;
  const std::string logs = "/testlogs/";
  const size_t at = program.rfind(logs);
  return at == program.npos ? "" : program.replace(at, logs.size(), "/bin/");
}

Results ReadFile(const fs::path& file) {
  const absl::StatusOr<std::string> text = util::ReadFile(file, kMaxBytes);
  if (!text.ok()) return text.status();
  Results results = ParseResults(*text);
  if (!results.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(file.string(), ": ", results.status().message()));
  }
  for (CaseResult& result : *results) {
    if (result.program.empty()) result.program = ProgramOfBazelResults(file);
  }
  return results;
}

}  // namespace

Results ParseResults(absl::string_view text) {
  const size_t first = text.find_first_of("<{");
  return first != text.npos && text[first] == '{' ? ParseJson(text)
                                                  : ParseXml(text);
}

Results ReadResults(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return ReadFile(path);
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(path, error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().filename() == "test.xml") files.push_back(entry->path());
  }
  if (error || files.empty()) {
    return absl::NotFoundError(
        absl::StrCat(path.string(), ": ",
                     error ? error.message() : "there is no test.xml in it"));
  }
  std::ranges::sort(files);
  std::vector<CaseResult> all;
  for (const fs::path& file : files) {
    const Results results = ReadFile(file);
    if (!results.ok()) return results.status();
    all.insert(all.end(), results->begin(), results->end());
  }
  return all;
}

}  // namespace fisim::rerun
