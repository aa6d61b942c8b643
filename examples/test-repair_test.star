load("./test-repair.star", "main")

PASS = {"exitCode": 0}
FAIL = {"exitCode": 1, "text": "--- FAIL: TestFlag"}

def tested(outcomes, input = {}, **more):
    replies = {"code": ["All tests pass", "Mended"], "test": outcomes}
    return rehearse(main, input = input | {"task": "Add a flag"}, replies = replies, **more)

def test_the_exit_code_decides_and_not_the_agents_claim():
    run = tested([FAIL, PASS])
    assert.eq(run.path, ["code", "test", "code", "test"])
    assert.contains(run.prompts("code")[1], "--- FAIL: TestFlag")
    assert.eq(run.get("result"), "Mended")

def test_tests_that_never_pass_fail_the_run():
    run = tested([FAIL], status = "failed")
    assert.eq(run.error_code, "LOOP_RAN_OUT")
    assert.eq(len(run.argv("test")), 4)

def test_the_command_is_an_input():
    assert.eq(tested([PASS]).argv("test"), [["go", "test", "./..."]])
    assert.eq(tested([PASS], input = {"test": ["npm", "test"]}).argv("test"), [["npm", "test"]])
