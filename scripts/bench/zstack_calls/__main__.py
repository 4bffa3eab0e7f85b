"""This row alone: scripts/harness/run.sh bench.zstack_calls"""

from harness import runner

from . import rows

runner.run("zstack", rows)
