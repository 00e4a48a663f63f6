// Lists of flights that take no memory of their own: a flight holds its links.
#ifndef SIM_WATCH_CHECK_FLIGHT_LIST_H_
#define SIM_WATCH_CHECK_FLIGHT_LIST_H_

namespace fisim::check {

struct Flight;

// A flight's place in one list. It must not move while it is in it.
struct Link {
  bool linked() const { return back != nullptr; }
  void Unlink() {
    if (!linked()) return;
    *back = next;
    if (next != nullptr) next->back = back;
    back = nullptr;
  }

  Flight* flight = nullptr;
  Link* next = nullptr;
  Link** back = nullptr;  // What points to it.
};

// It must not move unless it is empty.
struct FlightList {
  void Add(Link& link) {
    link.next = first;
    link.back = &first;
    if (first != nullptr) first->back = &link.next;
    first = &link;
  }

  Link* first = nullptr;
};

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_FLIGHT_LIST_H_
