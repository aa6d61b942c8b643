load("./test-repair.star", "main")

PASS = {"exitCode": 0}
FAIL = {"exitCode": 1, "text": "--- FAIL: TestFlag"}

def tested(outcomes, input = {}, **more):
    replies = {"implement": "All tests pass", "repair": "Mended", "test": outcomes}
    return rehearse(main, input = input | {"task": "Add a flag"}, replies = replies, **more)

def test_the_exit_code_decides_and_not_the_agents_claim():
    run = tested([FAIL, PASS])
    assert.eq(run.path, ["implement", "test", "count", "repair", "test", "count"])
    assert.contains(run.prompts("repair")[0], "--- FAIL: TestFlag")
    assert.eq(run.result, {"change": "Mended", "rounds": 2})

def test_tests_that_never_pass_fail_the_run():
    assert.contains(tested([FAIL], status = "failed").error, "still fail after 4 runs")

def test_the_command_is_an_input():
    assert.eq(tested([PASS]).argv("test"), [["go", "test", "./..."]])
    assert.eq(tested([PASS], input = {"test": ["npm", "test"]}).argv("test"), [["npm", "test"]])
