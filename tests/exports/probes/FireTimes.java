import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Date;
import java.util.TimeZone;
import org.quartz.CronExpression;

/** For each Quartz line read, print its next fire times in UTC, or "invalid". */
public class FireTimes {
    public static void main(String[] arguments) throws Exception {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; System.out.println()) {
            if (!CronExpression.isValidExpression(line)) {
                System.out.print("invalid");
                continue;
            }
            CronExpression expression = new CronExpression(line);
            expression.setTimeZone(TimeZone.getTimeZone("UTC"));
            Date time = new Date(Long.parseLong(arguments[0]) * 1000);
            for (int left = Integer.parseInt(arguments[1]); left > 0; left--) {
                if ((time = expression.getNextValidTimeAfter(time)) == null) break;
                System.out.print(time.getTime() / 1000 + " ");
            }
        }
    }
}
