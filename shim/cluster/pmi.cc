// The PMI-1 wire protocol: a line of key=value words each way. Launchers that
// speak it ship no client library apart from their MPI.

#include <sys/socket.h>
#include <unistd.h>

#include <map>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "shim/cluster/launcher.h"

namespace fisim::cluster {
namespace {

using Reply = std::map<std::string, std::string>;

class Pmi final : public Launcher {
 public:
  Pmi(int fd, int index, int size) : fd_(fd), index_(index), size_(size) {}
  ~Pmi() override { Ask("finalize").IgnoreError(); }

  absl::Status Start() {
    absl::StatusOr<Reply> reply = Do("init pmi_version=1 pmi_subversion=1");
    if (reply.ok()) reply = Do("get_my_kvsname");
    if (reply.ok()) store_ = (*reply)["kvsname"];
    return reply.status();
  }

  int index() const override { return index_; }
  int size() const override { return size_; }

 private:
  absl::Status Put(const std::string& key, absl::string_view bytes) override {
    return Do(absl::StrCat("put kvsname=", store_, " key=", key,
                           " value=", absl::WebSafeBase64Escape(bytes)))
        .status();
  }

  absl::Status Fence() override { return Do("barrier_in").status(); }

  absl::StatusOr<std::string> Get(int /*process*/,
                                  const std::string& key) override {
    absl::StatusOr<Reply> reply =
        Ask(absl::StrCat("get kvsname=", store_, " key=", key));
    if (!reply.ok()) return reply.status();
    std::string bytes;
    if (Succeeded(*reply))
      absl::WebSafeBase64Unescape((*reply)["value"], &bytes);
    return bytes;
  }

  static bool Succeeded(const Reply& reply) {
    return !reply.contains("rc") || reply.at("rc") == "0";
  }

  absl::StatusOr<Reply> Ask(absl::string_view command) const {
    const std::string request = absl::StrCat("cmd=", command, "\n");
    ssize_t count = TEMP_FAILURE_RETRY(
        send(fd_, request.data(), request.size(), MSG_NOSIGNAL));
    std::string line;
    while (count > 0 && !line.ends_with('\n')) {
      char buffer[1024];
      count = TEMP_FAILURE_RETRY(read(fd_, buffer, sizeof buffer));
      if (count > 0) line.append(buffer, count);
    }
    if (count <= 0) {
      return absl::UnavailableError("the launcher does not answer on PMI_FD");
    }
    Reply reply;
    for (const absl::string_view word :
         absl::StrSplit(line, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
      reply.insert(absl::StrSplit(word, absl::MaxSplits('=', 1)));
    }
    return reply;
  }

  // Like Ask, but a refusal is an error.
  absl::StatusOr<Reply> Do(absl::string_view command) const {
    absl::StatusOr<Reply> reply = Ask(command);
    if (!reply.ok() || Succeeded(*reply)) return reply;
    return absl::UnavailableError(absl::StrCat(
        "the launcher refused PMI's ", command.substr(0, command.find(' ')),
        ": ", (*reply)["msg"]));
  }

  const int fd_;
  const int index_;
  const int size_;
  std::string store_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Launcher>> ConnectByPmi(int fd, int index,
                                                       int size) {
  auto pmi = std::make_unique<Pmi>(fd, index, size);
  if (absl::Status status = pmi->Start(); !status.ok()) return status;
  return pmi;
}

}  // namespace fisim::cluster
