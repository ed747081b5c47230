require "sidekiq"
require_relative "work"

class Job
  include Sidekiq::Worker

  def perform(piece)
    post("#{piece}/do")
    post("#{piece}/done")
  end
end

$stdin.each_line { |line| Job.perform_async(line.strip) } if $PROGRAM_NAME == __FILE__
