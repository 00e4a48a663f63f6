// Lets a helper that posts for its caller have reports name that caller's line,
// and not its own.
#ifndef SIM_API_POSTED_FOR_H_
#define SIM_API_POSTED_FOR_H_

#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>

namespace fisim::api {

// A command of fi_control that goes to the watcher alone.
inline constexpr int kPostedFor = -0x5117;

struct PostedFor {
  const char* file;  // It must live as long as the process.
  int line;
};

// Call it right after a post on an endpoint of `sim` has returned 0.
inline void PlaceLastPost(fid_ep* endpoint, const char* file, int line) {
  PostedFor place{file, line};
  fi_control(&endpoint->fid, kPostedFor, &place);
}

}  // namespace fisim::api

#endif  // SIM_API_POSTED_FOR_H_
