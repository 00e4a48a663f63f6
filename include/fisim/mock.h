// A GoogleMock mock of libfabric's calls, over the objects of any provider.
//
//   fisim::Mock mock(endpoint);
//   EXPECT_CALL(mock, fi_tsend)
//       .WillOnce(Return(-FI_EAGAIN))
//       .WillOnce(DoDefault());  // Goes on to the provider.
//
// The code under test is not changed or linked differently: the mock takes the
// place of the objects' ops tables. A call with no action goes on to the
// provider, and so does every libfabric call that an action makes.
#ifndef FISIM_MOCK_H_
#define FISIM_MOCK_H_

#include <gmock/gmock.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "fisim/endpoint.h"
#include "fisim/matchers.h"  // IWYU pragma: export

namespace fisim {

// It may be destroyed before or after the objects that it watches, but not
// during one of its calls.
class MockOps {
 public:
  MockOps();
  explicit MockOps(fid* object);
  explicit MockOps(Endpoint& endpoint);
  MockOps(const MockOps&) = delete;
  MockOps& operator=(const MockOps&) = delete;
  ~MockOps();

  // From now on the object's calls come here, as do those of each object that
  // one of the calls below opens from it. No thread may be using it meanwhile.
  void Watch(fid* object);
  // The endpoint with its CQs, AV, EQ and domain.
  void Watch(Endpoint& endpoint);

  // The parameters are those of the man pages.

  // fi_msg(3).
  MOCK_METHOD(ssize_t, fi_recv,
              (fid_ep*, void*, size_t, void*, fi_addr_t, void*));
  MOCK_METHOD(ssize_t, fi_recvv,
              (fid_ep*, const iovec*, void**, size_t, fi_addr_t, void*));
  MOCK_METHOD(ssize_t, fi_recvmsg, (fid_ep*, const fi_msg*, uint64_t));
  MOCK_METHOD(ssize_t, fi_send,
              (fid_ep*, const void*, size_t, void*, fi_addr_t, void*));
  MOCK_METHOD(ssize_t, fi_sendv,
              (fid_ep*, const iovec*, void**, size_t, fi_addr_t, void*));
  MOCK_METHOD(ssize_t, fi_sendmsg, (fid_ep*, const fi_msg*, uint64_t));
  MOCK_METHOD(ssize_t, fi_inject, (fid_ep*, const void*, size_t, fi_addr_t));
  MOCK_METHOD(ssize_t, fi_senddata,
              (fid_ep*, const void*, size_t, void*, uint64_t, fi_addr_t,
               void*));
  MOCK_METHOD(ssize_t, fi_injectdata,
              (fid_ep*, const void*, size_t, uint64_t, fi_addr_t));

  // fi_tagged(3).
  MOCK_METHOD(ssize_t, fi_trecv,
              (fid_ep*, void*, size_t, void*, fi_addr_t, uint64_t, uint64_t,
               void*));
  MOCK_METHOD(ssize_t, fi_trecvv,
              (fid_ep*, const iovec*, void**, size_t, fi_addr_t, uint64_t,
               uint64_t, void*));
  MOCK_METHOD(ssize_t, fi_trecvmsg, (fid_ep*, const fi_msg_tagged*, uint64_t));
  MOCK_METHOD(ssize_t, fi_tsend,
              (fid_ep*, const void*, size_t, void*, fi_addr_t, uint64_t,
               void*));
  MOCK_METHOD(ssize_t, fi_tsendv,
              (fid_ep*, const iovec*, void**, size_t, fi_addr_t, uint64_t,
               void*));
  MOCK_METHOD(ssize_t, fi_tsendmsg, (fid_ep*, const fi_msg_tagged*, uint64_t));
  MOCK_METHOD(ssize_t, fi_tinject,
              (fid_ep*, const void*, size_t, fi_addr_t, uint64_t));
  MOCK_METHOD(ssize_t, fi_tsenddata,
              (fid_ep*, const void*, size_t, void*, uint64_t, fi_addr_t,
               uint64_t, void*));
  MOCK_METHOD(ssize_t, fi_tinjectdata,
              (fid_ep*, const void*, size_t, uint64_t, fi_addr_t, uint64_t));

  // fi_rma(3).
  MOCK_METHOD(ssize_t, fi_read,
              (fid_ep*, void*, size_t, void*, fi_addr_t, uint64_t, uint64_t,
               void*));
  MOCK_METHOD(ssize_t, fi_readv,
              (fid_ep*, const iovec*, void**, size_t, fi_addr_t, uint64_t,
               uint64_t, void*));
  MOCK_METHOD(ssize_t, fi_readmsg, (fid_ep*, const fi_msg_rma*, uint64_t));
  MOCK_METHOD(ssize_t, fi_write,
              (fid_ep*, const void*, size_t, void*, fi_addr_t, uint64_t,
               uint64_t, void*));
  MOCK_METHOD(ssize_t, fi_writev,
              (fid_ep*, const iovec*, void**, size_t, fi_addr_t, uint64_t,
               uint64_t, void*));
  MOCK_METHOD(ssize_t, fi_writemsg, (fid_ep*, const fi_msg_rma*, uint64_t));
  MOCK_METHOD(ssize_t, fi_inject_write,
              (fid_ep*, const void*, size_t, fi_addr_t, uint64_t, uint64_t));
  MOCK_METHOD(ssize_t, fi_writedata,
              (fid_ep*, const void*, size_t, void*, uint64_t, fi_addr_t,
               uint64_t, uint64_t, void*));
  MOCK_METHOD(ssize_t, fi_inject_writedata,
              (fid_ep*, const void*, size_t, uint64_t, fi_addr_t, uint64_t,
               uint64_t));

  // fi_atomic(3). GoogleMock takes too few parameters for fi_compare_atomicv.
  MOCK_METHOD(ssize_t, fi_atomic,
              (fid_ep*, const void*, size_t, void*, fi_addr_t, uint64_t,
               uint64_t, fi_datatype, fi_op, void*));
  MOCK_METHOD(ssize_t, fi_atomicv,
              (fid_ep*, const fi_ioc*, void**, size_t, fi_addr_t, uint64_t,
               uint64_t, fi_datatype, fi_op, void*));
  MOCK_METHOD(ssize_t, fi_atomicmsg, (fid_ep*, const fi_msg_atomic*, uint64_t));
  MOCK_METHOD(ssize_t, fi_inject_atomic,
              (fid_ep*, const void*, size_t, fi_addr_t, uint64_t, uint64_t,
               fi_datatype, fi_op));
  MOCK_METHOD(ssize_t, fi_fetch_atomic,
              (fid_ep*, const void*, size_t, void*, void*, void*, fi_addr_t,
               uint64_t, uint64_t, fi_datatype, fi_op, void*));
  MOCK_METHOD(ssize_t, fi_fetch_atomicv,
              (fid_ep*, const fi_ioc*, void**, size_t, fi_ioc*, void**, size_t,
               fi_addr_t, uint64_t, uint64_t, fi_datatype, fi_op, void*));
  MOCK_METHOD(ssize_t, fi_fetch_atomicmsg,
              (fid_ep*, const fi_msg_atomic*, fi_ioc*, void**, size_t,
               uint64_t));
  MOCK_METHOD(ssize_t, fi_compare_atomic,
              (fid_ep*, const void*, size_t, void*, const void*, void*, void*,
               void*, fi_addr_t, uint64_t, uint64_t, fi_datatype, fi_op,
               void*));
  MOCK_METHOD(ssize_t, fi_compare_atomicmsg,
              (fid_ep*, const fi_msg_atomic*, const fi_ioc*, void**, size_t,
               fi_ioc*, void**, size_t, uint64_t));

  // fi_cq(3).
  MOCK_METHOD(ssize_t, fi_cq_read, (fid_cq*, void*, size_t));
  MOCK_METHOD(ssize_t, fi_cq_readfrom, (fid_cq*, void*, size_t, fi_addr_t*));
  MOCK_METHOD(ssize_t, fi_cq_readerr, (fid_cq*, fi_cq_err_entry*, uint64_t));
  MOCK_METHOD(ssize_t, fi_cq_sread, (fid_cq*, void*, size_t, const void*, int));
  MOCK_METHOD(ssize_t, fi_cq_sreadfrom,
              (fid_cq*, void*, size_t, fi_addr_t*, const void*, int));
  MOCK_METHOD(int, fi_cq_signal, (fid_cq*));

  // fi_cntr(3).
  MOCK_METHOD(uint64_t, fi_cntr_read, (fid_cntr*));
  MOCK_METHOD(uint64_t, fi_cntr_readerr, (fid_cntr*));
  MOCK_METHOD(int, fi_cntr_add, (fid_cntr*, uint64_t));
  MOCK_METHOD(int, fi_cntr_set, (fid_cntr*, uint64_t));
  MOCK_METHOD(int, fi_cntr_wait, (fid_cntr*, uint64_t, int));

  // fi_eq(3).
  MOCK_METHOD(ssize_t, fi_eq_read,
              (fid_eq*, uint32_t*, void*, size_t, uint64_t));
  MOCK_METHOD(ssize_t, fi_eq_readerr, (fid_eq*, fi_eq_err_entry*, uint64_t));
  MOCK_METHOD(ssize_t, fi_eq_sread,
              (fid_eq*, uint32_t*, void*, size_t, int, uint64_t));

  // fi_av(3).
  MOCK_METHOD(int, fi_av_insert,
              (fid_av*, const void*, size_t, fi_addr_t*, uint64_t, void*));
  MOCK_METHOD(int, fi_av_remove, (fid_av*, fi_addr_t*, size_t, uint64_t));
  MOCK_METHOD(int, fi_av_lookup, (fid_av*, fi_addr_t, void*, size_t*));

  // fi_mr(3).
  MOCK_METHOD(int, fi_mr_reg,
              (fid_domain*, const void*, size_t, uint64_t, uint64_t, uint64_t,
               uint64_t, fid_mr**, void*));
  MOCK_METHOD(int, fi_mr_regv,
              (fid_domain*, const iovec*, size_t, uint64_t, uint64_t, uint64_t,
               uint64_t, fid_mr**, void*));
  MOCK_METHOD(int, fi_mr_regattr,
              (fid_domain*, const fi_mr_attr*, uint64_t, fid_mr**));

  // fi_cm(3).
  MOCK_METHOD(int, fi_getname, (fid*, void*, size_t*));
  MOCK_METHOD(int, fi_listen, (fid_pep*));
  MOCK_METHOD(int, fi_connect, (fid_ep*, const void*, const void*, size_t));
  MOCK_METHOD(int, fi_accept, (fid_ep*, const void*, size_t));
  MOCK_METHOD(int, fi_reject, (fid_pep*, fid*, const void*, size_t));
  MOCK_METHOD(int, fi_shutdown, (fid_ep*, uint64_t));

  // fi_endpoint(3).
  MOCK_METHOD(ssize_t, fi_cancel, (fid*, void*));
  MOCK_METHOD(int, fi_getopt, (fid*, int, int, void*, size_t*));
  MOCK_METHOD(int, fi_setopt, (fid*, int, int, const void*, size_t));
  MOCK_METHOD(int, fi_ep_bind, (fid_ep*, fid*, uint64_t));
  MOCK_METHOD(int, fi_enable, (fid_ep*));

  // Opening and closing.
  MOCK_METHOD(int, fi_domain, (fid_fabric*, fi_info*, fid_domain**, void*));
  MOCK_METHOD(int, fi_passive_ep, (fid_fabric*, fi_info*, fid_pep**, void*));
  MOCK_METHOD(int, fi_eq_open, (fid_fabric*, fi_eq_attr*, fid_eq**, void*));
  MOCK_METHOD(int, fi_endpoint, (fid_domain*, fi_info*, fid_ep**, void*));
  MOCK_METHOD(int, fi_av_open, (fid_domain*, fi_av_attr*, fid_av**, void*));
  MOCK_METHOD(int, fi_cq_open, (fid_domain*, fi_cq_attr*, fid_cq**, void*));
  MOCK_METHOD(int, fi_cntr_open,
              (fid_domain*, fi_cntr_attr*, fid_cntr**, void*));
  MOCK_METHOD(int, fi_close, (fid*));
};

// Calls that no EXPECT_CALL names pass in silence. To have them fail the test,
// use testing::StrictMock<MockOps>.
using Mock = testing::NiceMock<MockOps>;

}  // namespace fisim

#endif  // FISIM_MOCK_H_
