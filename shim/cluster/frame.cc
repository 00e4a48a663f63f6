#include "shim/cluster/frame.h"

#include <cstdint>
#include <cstring>

#include "absl/strings/string_view.h"

namespace fisim::cluster {
namespace {

// Every process runs the same binary, so they agree on the order of bytes.
void AppendSized(absl::string_view bytes, std::string& out) {
  const auto size = static_cast<uint32_t>(bytes.size());
  out.append(reinterpret_cast<const char*>(&size), sizeof size);
  out.append(bytes.data(), bytes.size());
}

std::optional<absl::string_view> TakeSized(absl::string_view& in) {
  uint32_t size = 0;
  if (in.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, in.data(), sizeof size);
  if (in.size() - sizeof size < size) return std::nullopt;
  const absl::string_view bytes = in.substr(sizeof size, size);
  in.remove_prefix(sizeof size + size);
  return bytes;
}

}  // namespace

std::string Encode(const Frame& frame) {
  std::string body(1, frame.kind);
  for (const std::string& field : frame.fields) AppendSized(field, body);
  std::string encoded;
  AppendSized(body, encoded);
  return encoded;
}

std::optional<Frame> TakeFrame(std::string& stream) {
  absl::string_view rest = stream;
  std::optional<absl::string_view> body = TakeSized(rest);
  if (!body) return std::nullopt;
  Frame frame{.kind = static_cast<Frame::Kind>(body->front())};
  body->remove_prefix(1);
  while (const auto field = TakeSized(*body)) frame.fields.emplace_back(*field);
  stream.erase(0, stream.size() - rest.size());
  return frame;
}

Frame EndFrame(const shim::CaseResult& ended) {
  const Outcome& outcome = ended.outcome;
  Frame end{
      Frame::kEnd,
      {std::to_string(static_cast<int>(outcome.verdict)), outcome.skip_reason,
       outcome.hang_report, outcome.replay, ended.result.cause}};
  for (const Outcome::Failure& failure : outcome.failures) {
    end.fields.insert(
        end.fields.end(),
        {failure.file, std::to_string(failure.line), failure.message});
  }
  return end;
}

shim::CaseResult ResultOf(const Frame& end) {
  const std::vector<std::string>& fields = end.fields;
  Outcome outcome{.verdict = static_cast<Verdict>(std::stoi(fields[0])),
                  .skip_reason = fields[1],
                  .hang_report = fields[2],
                  .replay = fields[3]};
  for (size_t i = 5; i < fields.size(); i += 3) {
    outcome.failures.push_back(
        {fields[i], std::stoi(fields[i + 1]), fields[i + 2]});
  }
  return {outcome, {.cause = fields[4]}};
}

}  // namespace fisim::cluster
