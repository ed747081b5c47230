require "net/http"

# A piece of work is a URL of the test's ledger, which answers when the work is over.
def post(url)
  uri = URI(url)
  Net::HTTP.start(uri.host, uri.port, read_timeout: 600) { |http| http.post(uri.path, "") }
end
