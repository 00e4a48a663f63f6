// The C of docs/faults.md, which snippets_test.cc calls.

#include <fisim/ext.h>
#include <rdma/fi_domain.h>
#include <stdio.h>

void drop_second_tsend(struct fid_domain* domain) {
  struct fisim_ops_faults* faults;
  char why[256];
  if (fi_open_ops(&domain->fid, FISIM_OPS_FAULTS, 0, (void**)&faults, NULL) ==
          0 &&
      faults->inject(&domain->fid, "drop tsend nth=2", why, sizeof why) != 0)
    fprintf(stderr, "%s\n", why);
}
