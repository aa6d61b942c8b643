# Each chunk follows the first, and is compiled by itself. A line that ends in ### must get one
# error, which has the words after it, and no other line may get any.
plan = agent("plan", "Plan", returns = {"ok": bool, "score": int, "files": [str], "mood": one_of("glad", "sad")})
note = agent("note", "Note")
test = command("test", ["true"], allow_failure = True)

def says(id, about = ""):
    return agent(id, "About %s" % about)
---
x = plan.out.fils ### plan.out has no field "fils"; did you mean "files"?
---
x = plan.out.files.name ### is a list, so it has no field
---
x = note.out.verdict ### returns = {"field": str}
---
x = test.out.code ### it has "exitCode", "ok"
---
x = plan.out.files[-1] ### a position from 0
---
x = assign("a", put("b", 1)).out ### has no output
---
x = plan.out.mood == "glad" ### write eq(plan.out.mood, value)
---
x = 3 != plan.out.score ### write ne(plan.out.score, value)
---
x = plan.out.score == test.out.exitCode ### write eq(
---
x = plan.out.score > 3 ### write gt(plan.out.score, value)
---
x = plan.out.mood in ["glad"] ### any_of
---
x = plan.out.mood not in {"glad": 1} ### all_of
---
x = "a.go" in plan.out.files ### includes(plan.out.files, value)
---
def pick(file):
    return note if file in ["a.go"] else test ### file has no value until the graph runs
main = graph("g", flow = [each("all", INPUT.files, pick)])
---
mood = plan.out.mood
x = mood in ["glad"] ### any_of
---
x = {"glad": note}.get(plan.out.mood, test) ### get cannot look it up
---
x = test.out == None ### cannot compare it
---
x = not plan.out.ok ### not_(a)
---
x = note if plan.out.ok else test ### branch(when(plan.out.ok, steps))
---
x = plan.out.ok and test.out.ok ### all_of(a, b)
---
x = plan.out.score + 1 ### compute in a call node
---
x = put("n", plan.out.score) ### can stand only for a path
---
x = agent("x", "Go", model = INPUT.model) ### can stand only for a path
---
x = agent("x", "Go", model = "%s" % INPUT.model) ### never be filled in
main = graph("g", flow = [x])
---
w = when(note.out, test) ### note.out is a string, and only a bool or a list
main = graph("g", flow = [note, branch(w)])
---
main = graph("g", flow = [loop(test,
    until = test.out, ### test.out is an object
    at_most = 2)])
---
main = graph("g", flow = [branch(
    when(INPUT.deep, note))]) ### the type of INPUT.deep is not known
---
main = graph("g", input = {"deep": str}, flow = [branch(
    when(not_(INPUT.deep), note))]) ### INPUT.deep is a string
---
main = graph("g", flow = [note, branch(
    when(gt(note.out, 8), test))]) ### note.out is a string and is compared with a number
---
main = graph("g", flow = [plan, note, branch(
    when(lt(plan.out.score, note.out), test))]) ### compared with a string
---
main = graph("g", flow = [plan, branch(
    when(eq(plan.out.mood, "glda"), test))]) ### did you mean "glad"?
---
main = graph("g", flow = [plan, branch(
    when(truthy(plan.out.files), test))]) ### truthy even when it is empty
---
x = agent("x", """A long
prompt on %s""" % INPUT.odl) ### did you mean "old"?
main = graph("g", input = {"old": str}, flow = [x])
---
def fix(bug):
    return says("fix", bug.titel) ### the item has no field "titel"; did you mean "title"?
main = graph("g", input = {"bugs": [{"title": str}]}, flow = [each("all", INPUT.bugs, fix)])
---
x = says("x", OUT.plan.scor) ### did you mean "score"?
main = graph("g", flow = [plan, x])
---
x = says("x", OUT.plna) ### did you mean "plan"?
main = graph("g", flow = [plan, x])
---
x = says("x", OUT.y) ### write {{why}}
main = graph("g", flow = [agent("y", "Why", output = "why"), x])
---
x = says("x", note.out) ### note.out is read before node "note" can have run
main = graph("g", flow = [x, note])
---
x = says("x", note.out) ### before node "note" can have run
main = graph("g", flow = [parallel([test, x], note)])
---
x = says("x", note.out) ### before node "note" can have run
main = graph("g", flow = [plan, branch(when(plan.out.ok, note), default = x)])
---
x = says("x", note.out) ### before node "note" can have run
main = graph("g", flow = [plan, x, note, branch(when(plan.out.ok, stop("no")))])
---
x = each("x", plan.out.files, lambda f: says("y", note.out)) ### before node "note" can have run
main = graph("g", flow = [plan, x, note])
---
x = agent("x", "About %s" % note.out) ### note.out is read before its node can have run
main = graph("g", entry = x, edges = [edge(x, note)])
---
x = says("x", note.out) ### left out of the flow
main = graph("g", flow = [x])
---
x = says("x", note.out) ### inside an each
main = graph("g", flow = [plan, each("all", plan.out.files, lambda f: note), x])
---
x = command("x", ["echo", test.out.stdout]) ### in the first pass node "test" has not run
main = graph("g", flow = [loop(x, test, at_most = 2)])
---
def again(file):
    return [command("test", ["ls"]), says("x", test.out.stdout)] ### one inside it has the same id
main = graph("g", flow = [plan, test, each("all", plan.out.files, again)])
---
x = each("x", note.out, lambda f: test) ### not a list to go through
main = graph("g", flow = [note, x])
---
x = each("x", ["a", "b"], lambda f: test) ### parallel([f(x) for x in items])
---
x = each("x", plan.out.files, test) ### a def or a lambda
---
x = each("x", plan.out.files, lambda f: None) ### is a return missing?
---
x = loop(test, until = test.out.ok) ### missing at_most
---
x = loop(test, until = test.out.ok, at_most = 0) ### a whole number from 1
---
x = loop(test, until = test.out.ok, max_iterations = 3) ### did you mean "at_most"?
main = graph("g", flow = [x])
---
x = loop(test, until = test, at_most = 3) ### such as test.out.ok
---
x = loop(test, at_most = 3, otherwise = note) ### needs until
---
x = loop(test, at_most = note.out) ### not a number of passes
main = graph("g", flow = [note, x])
---
x = loop(plan, at_most = plan.out.score) ### before node "plan" can have run
main = graph("g", flow = [x])
---
more = agent("more", "More?", returns = {"score": int}, output = "outputs.plan")
main = graph("g", flow = [plan, loop(more,
    at_most = plan.out.score)]) ### would not bound it
---
x = loop(test,
    until = matches(test.out.stdout, "("), at_most = 2) ### not an ECMAScript pattern
main = graph("g", flow = [x])
---
x = branch(plan.out.ok, note) ### want when(condition, steps)
---
x = branch(when(plan.out.ok, "note")) ### not their ids
---
x = branch(when(plan.out.ok, note), default = test).out ### no one node ends this branch
---
x = parallel(note, [test, END]) ### END cannot
---
x = route(plan, when(plan.out.ok, parallel(note, test))) ### a route leads to nodes
---
x = edge(plan, parallel(note, test)) ### goes in the graph's flow
---
main = graph("g", flow = [plan, when(plan.out.ok, note)]) ### write branch(when(
---
main = graph("g", flow = [plan.out]) ### without .out
---
main = graph("g", flow = []) ### no steps
---
x = says("x")
main = graph("g", flow = [x, loop(x, at_most = 2)]) ### "x" is in the flow twice
---
x = parallel(note, test)
for _ in range(30):
    x = branch(when(plan.out.ok, x), default = x) ### at most 100000 steps
---
x = agent("x", "Go", returns = {"type": "object"}) ### a JSON Schema goes in response
---
x = agent("x", "Go", returns = {"files": [str, int]}) ### field "files": a list holds the one type
---
x = agent("x", "Go", returns = optional(str)) ### only a field of a dict
---
x = agent("x", "Go", returns = bool, response = response(schema = True)) ### only one of them
---
x = field(int, minimun = 1) ### did you mean "minimum"?
---
x = one_of() ### give the choices
---
x = agent("x", "Go",
    returns = field(int, minimum = "one")) ### not a usable JSON Schema
main = graph("g", flow = [x])
---
main = graph("g", input = [str], flow = [note]) ### the input is an object
