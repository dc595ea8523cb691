"""A small text in each dialect of stack text."""

BCC = b"""\
Sampling at 49 Hertz of all threads by user + kernel stack... Hit Ctrl-C to end.
^C
    vfs_read
    --
    read
    main
    -                my codec (410)
        11

    encode
    main
    -                my codec (410)
        6

"""
BPFTRACE = b"""\
Attaching 2 probes...

@[, , idle]: 2
@[
    vfs_read+18
,
    read+4
    main+40
, pack]: 3
@[,
    crc+22
    main+52
, pack]: 4
@bytes[pack, 7,
\t55d000001130 grow+18 (/opt/pack)
\t55d000001400 main+40 (/opt/pack)
]: 4096
"""
BPFTRACE_JSON = rb"""{"type": "attached_probes", "data": {"probes": 2}}
{"type": "time", "data": "09:00:00\n"}

{"type": "map", "data": {"@": {",,idle": 2, "\n    vfs_read+18\n,\n    read+4\n    main+40\n,pack": 3}}}
{"type": "map", "data": {"@bytes": {"pack,7,\\n\\t55d000001130 grow+18 (/opt/pack)\\n": 4096}}}
"""
DTRACE = b"""\
dtrace: description 'profile-99 ' matched 2 probes
CPU     ID                    FUNCTION:NAME
  0  70001                        :tick-10s

  shop
              unix`copyout+0x1c

              libc.so.1`read+0x8
              shop`main+0x40
                2

              shop`Cart::operator+
              0x4010a0
  till                                                              5
"""
JSTACK = b"""\
4242:
2024-03-01 09:00:00
Full thread dump OpenJDK 64-Bit Server VM (25+9 mixed mode, sharing):

"main" #3 [42] prio=5 os_prio=0 tid=0x00007f0000001000 nid=42 runnable  [0x00007f0000100000]
   java.lang.Thread.State: RUNNABLE
\tat shop.Cart.total(Cart.java:9)
\t- locked <0x00000000f18ea800> (a shop.Cart)
\tat shop.App.main(App.java:10)

"the "mail" pool" #4 daemon prio=5 tid=0x00007f0000002000 nid=0x2b in Object.wait()
   java.lang.Thread.State: WAITING (on object monitor)
\tat java.lang.Object.wait(java.base@25/Native Method)
\tat java.lang.Thread.run(java.base@25/Thread.java:840)

"VM Thread" os_prio=0 tid=0x00007f0000003000 nid=44 runnable

JNI global refs: 4, weak refs: 0

2024-03-01 09:00:02
Full thread dump OpenJDK 64-Bit Server VM (25+9 mixed mode, sharing):

"worker-1" #25 [45] daemon prio=5 tid=0x00007f0000004000  [0x00007f0000200000]
   Carrying virtual thread #24
\tat jdk.internal.vm.Continuation.run(java.base@25/Continuation.java:251)
   Mounted virtual thread #24
\tat shop.Mail.send(Mail.java:3)
\tat java.lang.VirtualThread.run(java.base@25/VirtualThread.java:456)

JNI global refs: 4, weak refs: 0
"""
PERF_REPORT = b"""\
# Total Lost Samples: 3
#
# Samples: 20  of event 'cpu-clock'
# Event count (approx.): 20000000
#
# Overhead  Command  Symbol
# ........  .......  ......
#
    70.00%  zip 1    [.] deflate
14 deflate;pack
    30.00%  unzip    [.] crc
6 crc;check

# Samples: 2  of event 'page-faults'
# Event count (approx.): 96
#
# Overhead  Command  Symbol
# ........  .......  ......
#
   100.00%  zip 1    [.] grow
2 grow;pack
"""
SAMPLE = b"""\
Analysis of sampling tiler (pid 512) every 1 millisecond
Process:         tiler [512]
----

Call graph:
    90 Thread_4001   DispatchQueue_1: com.apple.main-thread  (serial)
    + 90 main  (in tiler) + 16  [0x100003040]  main.c:12
    +   60 -[Tile shade:]  (in tiler) + 52,60,...  [0x100003280,0x100003288,...]
    +   ! 45 ???  (in Metal)  load address 0x7000 + 0x1c  [0x701c]
    +   25 ???  (in <unknown binary>)  [0x344e221f399e]
    90 Thread_4002: disk watcher
      88 watch  (in tiler) + 20  [0x100003b00]

Total number in stack (recursive counted multiple, when >=5):
        5       watch  (in tiler) + 20  [0x100003b00]
"""
ALL = {
    "bcc": BCC,
    "bpftrace": BPFTRACE,
    "dtrace": DTRACE,
    "jstack": JSTACK,
    "perf-report": PERF_REPORT,
    "sample": SAMPLE,
}
