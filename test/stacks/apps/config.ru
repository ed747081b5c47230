require_relative "work"

run(lambda do |env|
  post("http://127.0.0.1:3000#{env["PATH_INFO"]}") unless env["PATH_INFO"] == "/"
  [200, {}, ["done"]]
end)
