// Asks the live processes of a job what they are waiting for.
//
// Each process answers from a sleeping thread, so that it can be asked while
// the program is stuck outside libfabric. The sockets have abstract names,
// which leave nothing behind, and both ends deal only with their own user.
#ifndef SIM_RUN_INQUIRY_H_
#define SIM_RUN_INQUIRY_H_

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace fisim::run {

// A process that is told of a hang makes the checks that only a hang allows.
enum class Question : char { kState = 's', kWhyItHangs = 'h' };

class Respondent {
 public:
  using Answerer = std::function<std::string(Question)>;

  // `answer` is called on the respondent's thread. An empty answer is none.
  static absl::StatusOr<std::unique_ptr<Respondent>> Start(
      absl::string_view job, Answerer answer);
  Respondent(const Respondent&) = delete;
  Respondent& operator=(const Respondent&) = delete;
  // Not for a forked child, which does not have the thread.
  ~Respondent();

 private:
  Respondent(int listener, Answerer answer);

  void Serve() const;

  const int listener_;
  const Answerer answer_;
  std::thread thread_;
};

struct Answers {
  std::vector<std::string> texts;
  // The processes that did not answer in time, as when a debugger holds them.
  std::vector<pid_t> silent;
};

Answers AskJob(absl::string_view job, Question question = Question::kState,
               absl::Duration patience = absl::Seconds(10));

}  // namespace fisim::run

#endif  // SIM_RUN_INQUIRY_H_
