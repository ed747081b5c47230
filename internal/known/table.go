package known

import "regexp"

var re = regexp.MustCompile

// Programs is the table. Where an instance has several of them, the first counts, so
// those that a plain TERM does most harm come first.
var Programs = []*Program{
	{
		// Two schedulers would each send every task.
		Name: "celery-beat", Signal: "TERM", StopFirst: true,
		command: re(`^\[?celery( -\S+( [^-]\S*)?)* beat( |]|$)|^\[?celery(d:)? (.* )?(-B|--beat)( |\)|$)`),
		except:  re(` (-A|--app) beat (worker|flower)`),
	},
	{
		// TERM cuts its jobs after 25 s. Its title is renewed only every 5 s, so the count
		// there is final only beside "stopping".
		Name: "sidekiq", Signal: "TERM", Quiet: "TSTP",
		command: re(`^sidekiq( |$)`),
		Work: &Work{
			Noun: "jobs", holder: re(`^sidekiq .*\[\d+ of \d+ busy\]`), idle: re(`\[0 of \d+ busy\] stopping`),
		},
	},
	// Its pool loses their tasks if they get the signal too.
	{Name: "celery", Signal: "TERM", command: re(`^celery (.* )?worker( |$)|^\[celeryd: `)},
	// A second signal kills its job.
	{Name: "rq", Signal: "TERM", command: re(`^(rq worker(-pool)?|rqworker|manage\.py rqworker)( |$)|^rq:worker:`)},
	{Name: "gunicorn", Signal: "TERM", Server: true, command: re(`^gunicorn:?( |$)`)},
	{Name: "puma", Signal: "TERM", Server: true, command: re(`^puma:?( |$)`)},
	{Name: "uvicorn", Signal: "TERM", Server: true, command: re(`^uvicorn( |$)`)},
	{
		// TERM cuts its requests.
		Name: "nginx", Signal: "QUIT", Server: true,
		command: re(`^(nginx|openresty):?( |$)`), except: re(` -[stTvV]( |$)`),
	},
	{
		// INT, which its image asks for, aborts transactions. After TERM it refuses new
		// sessions and waits for the others to end, which an idle one never does.
		Name: "postgres", Signal: "TERM", Server: true,
		command: re(`^(postgres|postmaster)( |$)`),
		Work: &Work{
			Noun: "transactions", Close: "TERM",
			holder: re(`^postgres: .* (\[local\]|\S+\(\d+\))( |$)`), except: re(`: walsender `), idle: re(`[\])] idle$`),
		},
	},
	// It saves its data on TERM, which a wrapper has to outlast.
	{Name: "redis", Signal: "TERM", Server: true, command: re(`^(redis|valkey)-server( |$)`)},
}
