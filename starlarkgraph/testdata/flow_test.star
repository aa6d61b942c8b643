# What flows do, beyond the order of their nodes, which random flows test.

def says(id, prompt = "Say", **more):
    return agent(id, prompt, read_only = True, **more)

def judge(id, prompt = "Judge", **more):
    return says(id, prompt, returns = {"ok": bool, "issues": [str]}, **more)

YES = {"json": {"ok": True, "issues": []}}
NO = {"json": {"ok": False, "issues": ["thin"]}}
DOWN = {"error": "down"}

def test_types_become_schemas():
    node = says("a", returns = {
        "name": field(str, description = "d", max_length = 9),
        "score": field(float, default = 1.5),
        "tags": [one_of("x", "y")],
        "line": optional(one_of(int, None)),
        "rest": dict,
    }, response = response(max_bytes = 99))
    assert.eq(node.response, {"maxBytes": 99, "schema": {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "d", "maxLength": 9},
            "score": {"type": "number", "default": 1.5},
            "tags": {"type": "array", "items": {"type": "string", "enum": ["x", "y"]}},
            "line": {"anyOf": [{"type": "integer"}, {"enum": [None]}]},
            "rest": {"type": "object"},
        },
        "required": ["name", "score", "tags", "rest"],
    }})

def test_input_has_defaults_and_bounds_a_loop():
    g = graph("g", input = {"passes": field(int, default = 2)}, flow = [loop(says("a"), at_most = INPUT.passes)])
    for given, passes in [({}, 2), ({"passes": 0}, 0), ({"passes": 150}, 150)]:
        assert.eq(rehearse(g, given, {"a": "x"}).path, ["a"] * passes)

def test_a_bound_that_is_no_number_fails_the_run():
    g = graph("g", flow = [loop(says("a"), at_most = INPUT.passes)])
    for given in [{}, {"passes": "3"}]:
        assert.eq(rehearse(g, given, status = "failed").error_code, "LOOP_BOUND_INVALID")

def test_nested_loops_outlast_the_default_limits():
    body = lambda item: loop(parallel(says("a"), loop(says("b"), at_most = 40)), at_most = 4)
    run = rehearse(graph("g", flow = [each("all", INPUT.items, body)]), {"items": [1]}, {"a": "x", "b": "y"})
    assert.eq(len(run.prompts("all[0]/b")), 160)

def test_a_reference_stands_for_a_path_anywhere():
    a = judge("a")
    run = rehearse(graph("g", flow = [
        a,
        command("b", ["echo", a.out.issues, "--" + INPUT["odd-key"]], stdin = a.out, env = {"OK": a.out.ok}),
        command("c", INPUT.argv),
        call("d", lambda first: first.upper(), args = {"first": a.out.issues[0]}),
        assign("e", copy("kept", OUT.d)),
        says("f", "{}".format(a.out.ok), for_each = for_each(a.out.issues), reads = [INPUT.argv]),
    ], result = result([a.out.ok, "kept"])), {"odd-key": "k", "argv": ["ls", "-l"]}, {"a": NO, "b": "", "c": "", "f": "x"})
    assert.eq(run.argv("b") + run.argv("c"), [["echo", "thin", "--k"], ["ls", "-l"]])
    assert.contains(run.prompts("f")[0], "false")
    assert.eq(run.result, {"outputs": {"a": {"ok": False}}, "kept": "THIN"})

def test_a_helper_can_ask_whether_it_was_given_a_reference():
    pick = lambda about = None: "nothing" if about == None else "%s" % about
    assert.eq([pick(), pick(INPUT.x)], ["nothing", "{{input.x}}"])

def test_a_list_holds_when_it_is_not_empty():
    a = judge("a")
    g = graph("g", flow = [a, branch(when(a.out.issues, says("mend")))])
    assert.eq(rehearse(g, {}, {"a": NO, "mend": "x"}).path, ["a", "mend"])
    assert.eq(rehearse(g, {}, {"a": YES}).path, ["a"])

def test_a_loop_that_runs_out_fails_with_its_last_output():
    check = judge("check")
    g = graph("g", flow = [loop(says("fix"), check, until = check.out.ok, at_most = 2), says("ship")])
    run = rehearse(g, {}, {"fix": "x", "check": NO}, status = "failed")
    assert.eq([run.error_code, run.path], ["LOOP_RAN_OUT", ["fix", "check", "fix", "check"]])
    assert.contains(run.error, "thin")
    assert.lacks(run.error, "flow:")

def test_a_failed_step_does_not_end_a_loop():
    check = judge("check", on_error = on_error("continue"))
    for until in [not_(check.out.issues), ne(check.out.ok, False), not_(any_of(check.out.issues, not_(check.out.ok)))]:
        g = graph("g", flow = [loop(check, until = until, at_most = 4)])
        assert.eq(len(rehearse(g, {}, {"check": [NO, DOWN, YES]}).path), 3)

def test_a_loop_may_end_with_a_step_that_only_its_last_pass_takes():
    check = judge("check")
    g = graph("g", flow = [loop(check, branch(when(check.out.ok, says("tell"))), until = check.out.ok, at_most = 2)])
    assert.eq(rehearse(g, {}, {"check": [NO, YES], "tell": "x"}).result, {"result": "x"})

def test_a_branch_not_taken_leaves_what_another_node_wrote():
    check = judge("check")
    g = graph("g", flow = [
        says("write", output = "draft"),
        check,
        branch(when(check.out.issues, says("mend", output = "draft"))),
    ], result = result(value = "draft"))
    assert.eq(rehearse(g, {}, {"write": "first", "check": YES}).result, "first")

def test_end_leaves_the_flow_with_the_last_output():
    ask = human("ask", "Go?", kind = "confirm")
    g = graph("g", flow = [ask, branch(when(not_(ask.out), END)), says("go")])
    assert.eq(rehearse(g, answers = {"ask": False}).result, {"result": False})
    assert.eq(rehearse(g, {}, {"go": "gone"}, {"ask": True}).result, {"result": "gone"})

def test_one_stop_serves_several_places():
    a, b, no = judge("a"), judge("b"), stop("refused: %s" % INPUT.task, code = "REFUSED")
    g = graph("g", flow = [a, branch(when(a.out.issues, no)), b, branch(when(b.out.issues, no))])
    run = rehearse(g, {"task": "T"}, {"a": YES, "b": NO}, status = "failed")
    assert.eq([run.error, run.error_code, run.path], ["refused: T", "REFUSED", ["a", "b"]])

def test_each_takes_what_it_needs_from_outside_and_gives_the_last_outputs():
    style = says("style", output = "draft")

    def chapter(name):
        section = lambda part: says("write", "%s.%s in %s for %s" % (name, part.title, style.out, INPUT.reader))
        return [says("vary", "Vary {{draft}}", output = "draft"), each("sections", INPUT.parts, section)]

    book = each("book", INPUT.chapters, chapter, on_error = on_error("continue"))
    given = {"chapters": ["I", "II"], "parts": [{"title": "a"}], "reader": "me"}
    replies = {"style": "verse", "vary": "prose", "write": "text", "book[1]/vary": DOWN}
    run = rehearse(graph("g", flow = [style, book]), given, replies)
    assert.eq([run.prompts("vary")[0], run.prompts("write")], ["Vary verse", ["I.a in prose for me"]])
    assert.eq([run.result["result"][0], run.result["result"][1]["item"], run.gaps], [["text"], "II", ["book[1]"]])

def test_the_parts_of_a_parallel_go_by_the_authors_names():
    ask = human("ask", "Go?")
    both = parallel([says("a"), ask], [says("b"), says("c", on_error = on_error("continue"))])
    g = graph("g", flow = [each("all", INPUT.items, lambda item: [both, says("sum", "%s" % both.out)])])
    replies = {"all/a": "A", "all[0]/b": "B", "c": "C", "all[1]/c": DOWN, "b": "B", "sum": "S"}
    assert.eq(rehearse(g, {"items": [1]}, replies, status = "interrupted").gates, ["all[0]/ask"])
    run = rehearse(g, {"items": [1, 2]}, replies, {"all[0]/ask": "yes", "ask": "no"})
    assert.eq(run.path_in("all[0]"), ["a", "ask", "b", "c", "sum"])
    assert.eq(run.prompts("sum"), ["ask:\nyes\n\nc:\nC", "ask:\nno\n\nc:\n"])
    assert.eq(run.gaps, ["all[1]/c"])

def test_a_stop_in_a_part_can_resume_outside_it():
    before, check = says("before"), judge("check")
    guard = branch(when(check.out.issues, stop("no", resume_at = before)))
    g = graph("g", flow = [before, parallel(says("a"), [check, guard, says("b")])])
    assert.eq(rehearse(g, {}, {"before": "x", "a": "x", "check": YES, "b": "x"}).path, ["before", "a", "check", "b"])

def test_the_entry_can_be_in_a_part():
    a, c = says("a"), says("c")
    g = graph("g", entry = [a, c], flow = [parallel(a, [says("b"), c]), says("d")])
    assert.eq(rehearse(g, {}, {"a": "x", "c": "x", "d": "x"}).path, ["a", "c", "d"])

def test_a_jump_back_runs_the_parts_again_in_their_order():
    plan, check, b = says("plan"), judge("check"), says("b")
    both = parallel(says("a"), [b, says("c", b.out, output = "notes")])
    g = graph("g", flow = [plan, both, check], routes = [route(check, when(check.out.issues, plan))],
              reducers = {"notes": "append"})
    run = rehearse(g, {}, {"plan": "x", "a": "x", "b": ["B1", "B2"], "c": ["C1", "C2"], "check": [NO, YES]})
    assert.eq([id for id in run.path if id != "a"], ["plan", "b", "c", "check"] * 2)
    assert.eq([run.prompts("c"), run.get("notes")], [["B1", "B2"], ["C1", "C2"]])

def test_parts_can_share_a_reducer():
    lanes = [[says(id), says(id + "_idea", output = "ideas")] for id in ["a", "b"]]
    g = graph("g", flow = [parallel(lanes)], reducers = {"ideas": "append"})
    assert.eq(rehearse(g, {}, {"a": "x", "b": "x", "a_idea": "A", "b_idea": "B"}).get("ideas"), ["A", "B"])

def test_routes_and_edges_mix_with_a_flow():
    write, check, rescue = says("write"), judge("check"), says("rescue")
    ship = says("ship", on_error = on_error("route", rescue))
    g = graph("g", flow = [write, check, ship],
              routes = [route(check, when(check.out.issues, write))], edges = [edge(rescue, says("tell"))])
    run = rehearse(g, {}, {"write": "x", "check": [NO, YES], "ship": DOWN, "rescue": "x", "tell": "x"})
    assert.eq(run.path, ["write", "check", "write", "check", "ship", "rescue", "tell"])

def test_each_and_stop_are_nodes_of_a_graph_with_edges():
    a = judge("a")
    mend = each("mend", a.out.issues, lambda issue: says("fix", issue))
    g = graph("g", entry = a, routes = [route(a, when(a.out.issues, mend), default = stop("nothing to do"))])
    assert.eq(rehearse(g, {}, {"a": NO, "fix": "x"}).prompts("fix"), ["thin"])
    assert.eq(rehearse(g, {}, {"a": YES}, status = "failed").error, "nothing to do")
