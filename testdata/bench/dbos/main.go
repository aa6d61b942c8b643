// Dbos runs a job on DBOS Transact with SQLite, synced at each commit, and
// prints the seconds that it took. Its arguments are a folder and the job's JSON.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"

	"github.com/pi-graph/pigraph/testdata/bench/internal/spec"
)

type input struct {
	Job     spec.Job
	Ballast string
}

func workflow(ctx dbos.Context, in input) (count int, err error) {
	step := func(context.Context) (string, error) { return strings.Repeat("y", in.Job.Append), nil }
	var started []<-chan dbos.StepOutcome[string]
	for range in.Job.Count {
		if in.Job.FanOut {
			outcome, err := dbos.Go(ctx, step)
			if err != nil {
				return 0, err
			}
			started = append(started, outcome)
		} else if _, err := dbos.RunAsStep(ctx, step); err != nil {
			return 0, err
		} else {
			count++
		}
	}
	for _, outcome := range started {
		if err := (<-outcome).Err; err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

func run(file string, job spec.Job) (took time.Duration, err error) {
	// DBOS's own settings, but for synchronous. It would reset that on a handle of its own.
	const settings = "?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=foreign_keys(ON)" +
		"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	db, err := sql.Open("sqlite", file+settings)
	if err != nil {
		return 0, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(4)
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{
		AppName: "bench", ApplicationVersion: "1", SQLiteSystemDB: db, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return 0, err
	}
	dbos.RegisterWorkflow(ctx, workflow)
	if err := dbos.Launch(ctx); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, dbos.Shutdown(ctx, time.Second), db.Close()) }()

	in, began := input{job, strings.Repeat("x", job.Ballast)}, time.Now()
	handle, err := dbos.RunWorkflow(ctx, workflow, in)
	if err != nil {
		return 0, err
	}
	count, err := handle.GetResult()
	if err == nil && count != job.Count {
		err = fmt.Errorf("counted to %d", count)
	}
	return time.Since(began), err
}

func main() {
	var job spec.Job
	err := json.Unmarshal([]byte(os.Args[2]), &job)
	if err == nil && !job.Cold {
		_, err = run(filepath.Join(os.Args[1], "warm-up.db"), job.WarmUp())
	}
	if err != nil {
		log.Fatal(err)
	}
	took, err := run(filepath.Join(os.Args[1], "job.db"), job)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(took.Seconds())
}
