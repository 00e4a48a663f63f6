/* A program for run_test.sh: three senders race to one receiver, which prints
 * the order in which their messages came.
 *
 *   gather [careless | hang | misuse | inject SCRIPT | count N]
 */

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fisim/ext.h"

enum { kSenders = 3, kTag = 7 };

static const char* mode = "";
static const char* argument = "";
static int count = 4;

static struct fi_info* info;
static struct fid_fabric* fabric;
static struct fid_domain* domain;
static struct fid_av* av;
static struct fid_cq* cq;
static struct fid_ep* ep;

static int Is(const char* name) { return strcmp(mode, name) == 0; }

static void Check(ssize_t result) {
  if (result >= 0) return;
  fprintf(stderr, "gather: %s\n", fi_strerror((int)-result));
  exit(3);
}

static void Open(const char* name, uint64_t flags) {
  setenv("FI_SIM_NAME", name, 1);
  struct fi_info* hints = fi_allocinfo();
  hints->caps = FI_TAGGED;
  hints->ep_attr->type = FI_EP_RDM;
  Check(fi_getinfo(FI_VERSION(1, 9), "127.0.0.1", "4000", flags, hints, &info));
  fi_freeinfo(hints);
  struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
  struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT,
                               .wait_obj = FI_WAIT_UNSPEC};
  Check(fi_fabric(info->fabric_attr, &fabric, NULL));
  Check(fi_domain(fabric, info, &domain, NULL));
  Check(fi_av_open(domain, &av_attr, &av, NULL));
  Check(fi_cq_open(domain, &cq_attr, &cq, NULL));
  Check(fi_endpoint(domain, info, &ep, NULL));
  Check(fi_ep_bind(ep, &av->fid, 0));
  Check(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
  Check(fi_enable(ep));
}

static void Close(void) {
  struct fid* fids[] = {&ep->fid, &cq->fid, &av->fid, &domain->fid,
                        &fabric->fid};
  for (size_t i = 0; i < sizeof fids / sizeof fids[0]; ++i)
    Check(fi_close(fids[i]));
  fi_freeinfo(info);
}

static void AwaitEntry(int blocking) {
  struct fi_cq_entry entry;
  ssize_t result;
  do {
    result = blocking ? fi_cq_sread(cq, &entry, 1, NULL, -1)
                      : fi_cq_read(cq, &entry, 1);
  } while (result == -FI_EAGAIN);
  struct fi_cq_err_entry error = {0};
  if (result == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) == 1)
    result = -error.err;
  Check(result);
}

static void Inject(void) {
  struct fisim_ops_faults* faults;
  char text[200];
  Check(fi_open_ops(&domain->fid, FISIM_OPS_FAULTS, 0, (void**)&faults, NULL));
  const int result = faults->inject(&domain->fid, argument, text, sizeof text);
  if (result == 0) {
    fprintf(stderr,
            "%d unfired: ", faults->unfired(&ep->fid, text, sizeof text));
  }
  fprintf(stderr, "%s\n", text);
  Check(result);
}

static void Send(char letter) {
  const char name[] = {letter, '\0'};
  Open(name, 0);
  if (Is("inject") && letter == 'a') Inject();
  if (Is("misuse")) fi_send(ep, &letter, 1, NULL, 0, NULL);
  fi_addr_t receiver;
  Check(fi_av_insert(av, info->dest_addr, 1, &receiver, 0, NULL));
  for (int i = 0; i < count; ++i) {
    unsigned char noise = 0;
    Check(getrandom(&noise, 1, 0));
    usleep(noise * 20);
    ssize_t result;
    while ((result = fi_tsend(ep, &letter, 1, NULL, receiver, kTag, NULL)) ==
           -FI_EAGAIN) {
      if (Is("careless") && letter == 'b' && i == 2) abort();
      fi_cq_read(cq, NULL, 0);
    }
    Check(result);
    AwaitEntry(letter == 'a');
  }
  Close();
}

static void Receive(int ready) {
  Open("receiver", FI_SOURCE);
  close(ready);
  for (int i = 0; i < kSenders * count + Is("hang"); ++i) {
    char letter;
    ssize_t result;
    while ((result = fi_trecv(ep, &letter, 1, NULL, FI_ADDR_UNSPEC, kTag, 0,
                              NULL)) == -FI_EAGAIN) {
      fi_cq_read(cq, NULL, 0);
    }
    Check(result);
    AwaitEntry(i % 2);
    putchar(letter);
  }
  putchar('\n');
  Close();
}

int main(int argc, char** argv) {
  if (argc > 1) mode = argv[1];
  if (argc > 2) argument = argv[2];
  if (Is("count")) count = atoi(argument);
  /* libfabric is slow to start, so it does that once for all. */
  struct fi_param* parameters;
  int parameter_count;
  Check(fi_getparams(&parameters, &parameter_count));
  fi_freeparams(parameters);
  int ready[2];
  Check(pipe(ready));
  for (int i = 0; i <= kSenders; ++i) {
    if (fork() != 0) continue;
    if (i == kSenders) {
      Receive(ready[1]);
    } else {
      char none;
      close(ready[1]);
      Check(read(ready[0], &none, 1));
      Send((char)('a' + i));
    }
    return 0;
  }
  close(ready[1]);
  for (int status; wait(&status) > 0;) {
    if (status != 0) return WIFEXITED(status) ? WEXITSTATUS(status) : 4;
  }
  return 0;
}
