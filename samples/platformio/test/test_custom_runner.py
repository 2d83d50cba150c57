"""Turns the firmware's PASS and FAIL lines into PlatformIO's test results."""

from platformio.public import TestCase, TestRunnerBase, TestStatus

STATUSES = {"PASS": TestStatus.PASSED, "FAIL": TestStatus.FAILED}


class CustomTestRunner(TestRunnerBase):
    reached_end = False

    def stage_uploading(self):
        """Only build: test_testing_command is what starts Renode."""
        if not self.options.without_building:
            self.run_project_targets(["__test"])

    def on_testing_line_output(self, line):
        word, _, name = line.strip().partition(" ")
        if word in STATUSES:
            self.test_suite.add_case(TestCase(name, STATUSES[word]))
        self.reached_end |= word == "done"
        if word in STATUSES or self.options.verbose:
            super().on_testing_line_output(line)

    def stage_testing(self):
        super().stage_testing()
        if not self.reached_end and not self.options.without_testing:
            self.test_suite.add_case(TestCase("the_firmware_reaches_its_end", TestStatus.FAILED))
