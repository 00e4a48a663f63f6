// The mocked calls that have a table entry to themselves, with the same
// parameters: CALL(function, table, entry).
#ifndef SHIM_MOCK_CALLS_H_
#define SHIM_MOCK_CALLS_H_

#define FISIM_MOCKED_CALLS(CALL)                          \
  CALL(fi_recv, fi_ops_msg, recv)                         \
  CALL(fi_recvv, fi_ops_msg, recvv)                       \
  CALL(fi_recvmsg, fi_ops_msg, recvmsg)                   \
  CALL(fi_send, fi_ops_msg, send)                         \
  CALL(fi_sendv, fi_ops_msg, sendv)                       \
  CALL(fi_sendmsg, fi_ops_msg, sendmsg)                   \
  CALL(fi_inject, fi_ops_msg, inject)                     \
  CALL(fi_senddata, fi_ops_msg, senddata)                 \
  CALL(fi_injectdata, fi_ops_msg, injectdata)             \
  CALL(fi_trecv, fi_ops_tagged, recv)                     \
  CALL(fi_trecvv, fi_ops_tagged, recvv)                   \
  CALL(fi_trecvmsg, fi_ops_tagged, recvmsg)               \
  CALL(fi_tsend, fi_ops_tagged, send)                     \
  CALL(fi_tsendv, fi_ops_tagged, sendv)                   \
  CALL(fi_tsendmsg, fi_ops_tagged, sendmsg)               \
  CALL(fi_tinject, fi_ops_tagged, inject)                 \
  CALL(fi_tsenddata, fi_ops_tagged, senddata)             \
  CALL(fi_tinjectdata, fi_ops_tagged, injectdata)         \
  CALL(fi_read, fi_ops_rma, read)                         \
  CALL(fi_readv, fi_ops_rma, readv)                       \
  CALL(fi_readmsg, fi_ops_rma, readmsg)                   \
  CALL(fi_write, fi_ops_rma, write)                       \
  CALL(fi_writev, fi_ops_rma, writev)                     \
  CALL(fi_writemsg, fi_ops_rma, writemsg)                 \
  CALL(fi_inject_write, fi_ops_rma, inject)               \
  CALL(fi_writedata, fi_ops_rma, writedata)               \
  CALL(fi_inject_writedata, fi_ops_rma, injectdata)       \
  CALL(fi_atomic, fi_ops_atomic, write)                   \
  CALL(fi_atomicv, fi_ops_atomic, writev)                 \
  CALL(fi_atomicmsg, fi_ops_atomic, writemsg)             \
  CALL(fi_inject_atomic, fi_ops_atomic, inject)           \
  CALL(fi_fetch_atomic, fi_ops_atomic, readwrite)         \
  CALL(fi_fetch_atomicv, fi_ops_atomic, readwritev)       \
  CALL(fi_fetch_atomicmsg, fi_ops_atomic, readwritemsg)   \
  CALL(fi_compare_atomic, fi_ops_atomic, compwrite)       \
  CALL(fi_compare_atomicmsg, fi_ops_atomic, compwritemsg) \
  CALL(fi_cq_read, fi_ops_cq, read)                       \
  CALL(fi_cq_readfrom, fi_ops_cq, readfrom)               \
  CALL(fi_cq_readerr, fi_ops_cq, readerr)                 \
  CALL(fi_cq_sread, fi_ops_cq, sread)                     \
  CALL(fi_cq_sreadfrom, fi_ops_cq, sreadfrom)             \
  CALL(fi_cq_signal, fi_ops_cq, signal)                   \
  CALL(fi_cntr_read, fi_ops_cntr, read)                   \
  CALL(fi_cntr_readerr, fi_ops_cntr, readerr)             \
  CALL(fi_cntr_add, fi_ops_cntr, add)                     \
  CALL(fi_cntr_set, fi_ops_cntr, set)                     \
  CALL(fi_cntr_wait, fi_ops_cntr, wait)                   \
  CALL(fi_eq_read, fi_ops_eq, read)                       \
  CALL(fi_eq_readerr, fi_ops_eq, readerr)                 \
  CALL(fi_eq_sread, fi_ops_eq, sread)                     \
  CALL(fi_av_insert, fi_ops_av, insert)                   \
  CALL(fi_av_remove, fi_ops_av, remove)                   \
  CALL(fi_av_lookup, fi_ops_av, lookup)                   \
  CALL(fi_mr_reg, fi_ops_mr, reg)                         \
  CALL(fi_mr_regv, fi_ops_mr, regv)                       \
  CALL(fi_mr_regattr, fi_ops_mr, regattr)                 \
  CALL(fi_getname, fi_ops_cm, getname)                    \
  CALL(fi_listen, fi_ops_cm, listen)                      \
  CALL(fi_connect, fi_ops_cm, connect)                    \
  CALL(fi_accept, fi_ops_cm, accept)                      \
  CALL(fi_reject, fi_ops_cm, reject)                      \
  CALL(fi_shutdown, fi_ops_cm, shutdown)                  \
  CALL(fi_cancel, fi_ops_ep, cancel)                      \
  CALL(fi_getopt, fi_ops_ep, getopt)                      \
  CALL(fi_setopt, fi_ops_ep, setopt)                      \
  CALL(fi_domain, fi_ops_fabric, domain)                  \
  CALL(fi_passive_ep, fi_ops_fabric, passive_ep)          \
  CALL(fi_eq_open, fi_ops_fabric, eq_open)                \
  CALL(fi_endpoint, fi_ops_domain, endpoint)              \
  CALL(fi_av_open, fi_ops_domain, av_open)                \
  CALL(fi_cq_open, fi_ops_domain, cq_open)                \
  CALL(fi_cntr_open, fi_ops_domain, cntr_open)

#endif  // SHIM_MOCK_CALLS_H_
