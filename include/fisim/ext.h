/* The simulator's controls for C programs, through fi_open_ops on any object of
 * the `sim` provider. On another provider that call fails, and nothing has to
 * be linked, so a program that uses these still runs on hardware.
 *
 *   struct fisim_ops_faults *faults;
 *   if (fi_open_ops(&domain->fid, FISIM_OPS_FAULTS, 0, (void **)&faults, NULL)
 * == 0) faults->inject(&domain->fid, "drop tsend nth=2", NULL, 0);
 */
#ifndef FISIM_EXT_H_
#define FISIM_EXT_H_

#include <rdma/fabric.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FISIM_OPS_FAULTS "fisim_faults"

/* `fid` is any open object of the provider. `text` may be null; otherwise it
 * gets at most `text_size` bytes, with a last NUL. Later releases only add
 * members at the end. */
struct fisim_ops_faults {
  size_t size;

  /* Adds to this process's fault script (docs/faults.md). Returns 0, or
   * -FI_EINVAL with the mistake's line and column in `text`. */
  int (*inject)(struct fid* fid, const char* script, char* text,
                size_t text_size);

  /* Returns how many rules have not fired in this process, with the first of
   * them in `text`, or a negative FI_ errno. */
  int (*unfired)(struct fid* fid, char* text, size_t text_size);
};

#ifdef __cplusplus
}
#endif

#endif /* FISIM_EXT_H_ */
